// The functions of ulpcheck.h.
#include <cstdio>
#include <cstring>
#include <deque>
#include <new>

#include "capi/arguments.hpp"
#include "engine/compare.hpp"
#include "platform/cpu_allowance.hpp"
#include "platform/fp_mode.hpp"
#include "platform/isa.hpp"
#include "result/message.hpp"
#include "result/verdict.hpp"

namespace ulpcheck::capi {
namespace {

// A fixed buffer, so that reporting an out-of-memory error does not allocate.
thread_local char last_error[1024];

// The public struct, extended to own everything that it points to.
class Report : public ulpcheck_report {
 public:
  Report(Tally tally, const Verdict& verdict) : ulpcheck_report{}, tally_(std::move(tally)) {
    struct_size = sizeof(ulpcheck_report);
    checked = tally_.checked;
    mismatches = tally_.mismatches;
    nan_mismatches = tally_.nan_mismatches;
    inf_mismatches = tally_.inf_mismatches;
    cap_mismatches = tally_.cap_mismatches;
    allowed_mismatches = verdict.allowed_mismatches;
    passed = verdict.passed;
    max_abs_error = tally_.maxima.max_abs_error;
    max_rel_error = tally_.maxima.max_rel_error;
    max_ulp_error = tally_.maxima.max_ulp_error;

    if (tally_.first) first = publish(*tally_.first);
    if (tally_.first_beyond_cap) first_beyond_cap = publish(*tally_.first_beyond_cap);
    for (const Mismatch& found : tally_.worst) worst_few_.push_back(publish(found));
    worst = worst_few_.empty() ? nullptr : worst_few_[0];
    worst_few = worst_few_.data();
    worst_few_count = worst_few_.size();

    message_ = (passed ? "PASS: " : "FAIL: ") + describe(tally_, verdict);
    message = message_.c_str();
  }

 private:
  static ulpcheck_value publish(const Value& value) {
    ulpcheck_value published{value.real, value.imaginary, {}};
    std::memcpy(published.bytes, value.code.data(), sizeof published.bytes);
    return published;
  }

  const ulpcheck_mismatch* publish(const Mismatch& found) {
    published_.push_back({sizeof(ulpcheck_mismatch), found.position.data(), found.rank.index,
                          publish(found.actual), publish(found.expected), found.error,
                          found.allowed, found.ulp_error});
    return &published_.back();
  }

  const Tally tally_;
  std::deque<ulpcheck_mismatch> published_;
  std::vector<const ulpcheck_mismatch*> worst_few_;
  std::string message_;
};

const Report* run(const ulpcheck_tensor* actual, const ulpcheck_tensor* expected,
                  const ulpcheck_rule* given_rule, const ulpcheck_options* given_options) {
  const ulpcheck_options options =
      given_options ? read_struct("options", given_options) : ulpcheck_options{};
  Request request;
  request.actual = read_tensor("actual", actual);
  request.expected = read_tensor("expected", expected);
  request.shape = request.actual.shape;
  const Rule rule = read_rule("rule", given_rule, request.bounds);
  const Rule cap = options.cap ? read_rule("cap", options.cap, request.bounds) : Rule{};
  request.rule = &rule;
  request.cap = options.cap ? &cap : nullptr;
  if (options.dtype) request.format = &read_format("options", options.dtype);
  if (options.where) request.selectors = {{read_tensor("where", options.where)}};
  if (!options.region_anchor != !options.region_shape) {
    throw InvalidValue("region_anchor and region_shape must be given together");
  }
  if (const std::size_t rank = request.shape.size(); options.region_anchor) {
    request.region = {Dims(options.region_anchor, options.region_anchor + rank),
                      Dims(options.region_shape, options.region_shape + rank)};
  }
  request.budget = make_budget(options.max_mismatches, options.max_mismatch_fraction);
  if (options.threads < 0)
    throw InvalidValue(sentence("threads must be at least 0, but is ", options.threads));
  const int threads = static_cast<int>(std::min<std::int64_t>(options.threads, INT32_MAX));

  Tally tally =
      compare(request, {select_kernels(), threads > 0 ? threads : threads_from_environment(), {}});
  const Verdict verdict = verdict_of(rule, request.budget, tally);
  return new Report(std::move(tally), verdict);
}

ulpcheck_status fail(ulpcheck_status status, const char* message) {
  std::snprintf(last_error, sizeof last_error, "%s", message);
  return status;
}

}  // namespace
}  // namespace ulpcheck::capi

using namespace ulpcheck;

ulpcheck_status ulpcheck_compare(const ulpcheck_tensor* actual, const ulpcheck_tensor* expected,
                                 const ulpcheck_rule* rule, const ulpcheck_options* options,
                                 const ulpcheck_report** report) {
  if (!report) return capi::fail(ULPCHECK_INVALID_VALUE, "report must not be NULL");
  *report = nullptr;
  capi::last_error[0] = '\0';
  try {
    *report = in_default_fp_mode([&] { return capi::run(actual, expected, rule, options); });
    return ULPCHECK_OK;
  } catch (const InvalidValue& error) {
    return capi::fail(ULPCHECK_INVALID_VALUE, error.what());
  } catch (const InvalidType& error) {
    return capi::fail(ULPCHECK_INVALID_TYPE, error.what());
  } catch (const std::bad_alloc&) {
    return capi::fail(ULPCHECK_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return capi::fail(ULPCHECK_INTERNAL_ERROR, error.what());
  }
}

void ulpcheck_report_free(const ulpcheck_report* report) {
  delete static_cast<const capi::Report*>(report);
}

const char* ulpcheck_last_error(void) { return capi::last_error; }

const char* ulpcheck_version(void) { return ULPCHECK_VERSION; }

const char* ulpcheck_isa(void) {
  try {
    return select_kernels().isa;
  } catch (const std::exception&) {
    return nullptr;
  }
}
