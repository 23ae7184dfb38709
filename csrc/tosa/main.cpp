// ulpcheck-tosa-verify: the flags, standard output and exit codes of Arm's tosa_verify.
#include <cstdio>
#include <exception>
#include <string>
#include <string_view>

#include "model/errors.hpp"
#include "platform/cpu_allowance.hpp"
#include "platform/isa.hpp"
#include "tosa/diagnostics.hpp"
#include "tosa/files.hpp"

namespace ulpcheck::tosa {
namespace {

constexpr int kCompliant = 0, kError = 1, kNonCompliant = 2;

constexpr char kUsage[] = R"(Verifies one output of a TOSA test.

usage: ulpcheck-tosa-verify --test_desc FILE --imp_result_file FILE --ref_result_file FILE [...]

  --test_desc FILE        the test's desc.json
  --imp_result_file FILE  the implementation's result; DATA,SCALE for a block-scaled output
  --ref_result_file FILE  the reference model's result, likewise
  --bnd_result_file FILE  the reference model's bounds, for the modes that need them
  --ofm_name NAME         the output to check, if the test has several
  --strict                fail wiped-out blocks and vacuous products, which otherwise only warn
  --version
  -h, --help

exit code: 0 compliant, 2 non-compliant, 1 could not verify
)";

struct Call {
  Files files;
  Options options;
  bool help = false;
  bool version = false;
};

void append_paths(std::string_view list, std::vector<std::string>& paths) {
  for (std::size_t comma; (comma = list.find(',')) != std::string_view::npos;
       list.remove_prefix(comma + 1)) {
    paths.emplace_back(list.substr(0, comma));
  }
  if (!list.empty()) paths.emplace_back(list);
}

Call parse_arguments(int count, char** arguments) {
  Call call;
  for (int i = 1; i < count; ++i) {
    const std::string_view argument = arguments[i];
    if (argument == "--") break;
    if (!argument.starts_with('-')) continue;  // Arm's tosa_verify ignores these too.
    const std::string_view flag = argument.substr(0, argument.find('='));
    const auto value = [&]() -> std::string_view {
      if (flag != argument) return argument.substr(flag.size() + 1);
      if (++i == count) throw InvalidValue(sentence(flag, " needs a value"));
      return arguments[i];
    };
    if (flag == "--test_desc") {
      call.files.descriptor = value();
    } else if (flag == "--ofm_name") {
      call.files.output_name = value();
    } else if (flag == "--imp_result_file") {
      append_paths(value(), call.files.results);
    } else if (flag == "--ref_result_file") {
      append_paths(value(), call.files.references);
    } else if (flag == "--bnd_result_file") {
      append_paths(value(), call.files.bounds);
    } else if (argument == "--strict") {
      call.options.strict = true;
    } else if (argument == "--version") {
      call.version = true;
    } else if (argument == "-h" || argument == "--help") {
      call.help = true;
    } else {
      throw InvalidValue(sentence("there is no flag ", argument, "; see --help"));
    }
  }
  return call;
}

int run(const Call& call) {
  // --help and --version exit non-zero, since a test harness would take 0 for a pass.
  if (call.help || call.version) {
    std::fputs(call.help ? kUsage : "ulpcheck-tosa-verify " ULPCHECK_VERSION "\n", stdout);
    return kError;
  }
  if (call.files.descriptor.empty()) throw InvalidValue("--test_desc is required; see --help");
  const Result result =
      verify_files(call.files, call.options, {select_kernels(), threads_from_environment(), {}});
  std::fputs(diagnostics(result).c_str(), stderr);
  std::puts(result.verdict.passed ? "Test results: Pass - compliant"
                                  : "Test results: Failure - non-compliant");
  return result.verdict.passed ? kCompliant : kNonCompliant;
}

}  // namespace
}  // namespace ulpcheck::tosa

int main(int count, char** arguments) {
  using namespace ulpcheck::tosa;
  try {
    return run(parse_arguments(count, arguments));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "ulpcheck-tosa-verify: %s\n", printable(error.what()).c_str());
    return kError;
  }
}
