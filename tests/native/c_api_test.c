/* Uses ulpcheck.h from C, as a harness would. */
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <ulpcheck.h>

static int failures;
#define EXPECT(condition) \
  ((condition) ? 0 : (++failures, fprintf(stderr, "line %d: %s\n", __LINE__, #condition)))

static const int64_t kShape[] = {2, 3};
static const float kActual[] = {1, 2, 3, 4, 5.5f, NAN};
static const double kExpected[] = {1, 2, 3, 4, 5, 6};

static ulpcheck_tensor tensor_of(const void* data, size_t size, const char* dtype) {
  ulpcheck_tensor tensor = ULPCHECK_INIT(ulpcheck_tensor);
  tensor.data = data;
  tensor.size = size;
  tensor.dtype = dtype;
  tensor.rank = 2;
  tensor.shape = kShape;
  return tensor;
}
#define TENSOR(array, dtype) tensor_of(array, sizeof array, dtype)

typedef struct {
  ulpcheck_tensor actual, expected;
  ulpcheck_rule rule;
  ulpcheck_options options;
} Call;

static Call usual_call(void) {
  Call call = {TENSOR(kActual, "float32"), TENSOR(kExpected, "float64"),
               ULPCHECK_INIT(ulpcheck_rule), ULPCHECK_INIT(ulpcheck_options)};
  call.rule.kind = ULPCHECK_ULP;
  call.rule.n = 1;
  return call;
}

/* The count of mismatches, negated if the tensor passed with some, or 999 for an error. */
static int64_t mismatches(const Call* call) {
  const ulpcheck_report* report;
  if (ulpcheck_compare(&call->actual, &call->expected, &call->rule, &call->options, &report))
    return 999;
  const int64_t count = report->passed ? -report->mismatches : report->mismatches;
  ulpcheck_report_free(report);
  return count;
}

static int refused(const Call* call, ulpcheck_status status, const char* words) {
  const ulpcheck_report* report = (const ulpcheck_report*)call;
  return ulpcheck_compare(&call->actual, &call->expected, &call->rule, &call->options, &report) ==
             status &&
         report == NULL && strstr(ulpcheck_last_error(), words) != NULL;
}

static void test_the_report(void) {
  const Call call = usual_call();
  const ulpcheck_report* report;
  EXPECT(ulpcheck_compare(&call.actual, &call.expected, &call.rule, NULL, &report) == ULPCHECK_OK);
  EXPECT(!report->passed && report->checked == 6 && report->mismatches == 2);
  EXPECT(report->nan_mismatches == 1 && report->max_abs_error == 0.5);
  EXPECT(report->first->index[0] == 1 && report->first->index[1] == 1);
  EXPECT(report->first->actual.real == 5.5 && report->first->allowed == 0x1p-21);
  EXPECT(report->worst->flat_index == 5 && report->worst_few_count == 2);
  EXPECT(report->worst_few[1]->flat_index == 4 && report->first_beyond_cap == NULL);
  EXPECT(strstr(report->message, "FAIL: 2 of 6 elements fail (1 with a NaN") != NULL);
  EXPECT(strstr(report->message, "first at (1, 1): 5.5, expected 5; error 0.5") != NULL);
  EXPECT(ulpcheck_last_error()[0] == '\0');
  ulpcheck_report_free(report);
  ulpcheck_report_free(NULL);
}

static void test_selection_and_budget(void) {
  static const char mask[] = {1, 1, 0};
  static const int64_t broadcast[] = {0, 1}, anchor[] = {0, 0}, first_row[] = {1, 3};
  Call call = usual_call();
  ulpcheck_tensor where = TENSOR(mask, "bool");
  where.strides = broadcast;
  call.options.where = &where;
  EXPECT(mismatches(&call) == 1);
  call.options.max_mismatch_fraction = 0.25;
  EXPECT(mismatches(&call) == -1);
  ulpcheck_rule cap = call.rule;
  call.options.cap = &cap;
  EXPECT(mismatches(&call) == 1);
  call.options.region_anchor = anchor;
  call.options.region_shape = first_row;
  EXPECT(mismatches(&call) == 0);

  static const int64_t hundred[] = {10, 10};
  char values[100] = {0};
  memset(values, 1, 29);
  call = usual_call();
  call.actual = TENSOR(values, "int8");
  call.actual.shape = hundred;
  call.expected = tensor_of(values + 99, 1, "int8");
  call.expected.rank = 0;
  call.options.max_mismatch_fraction = 0.29;
  EXPECT(mismatches(&call) == -29);
  call.options.max_mismatch_fraction = 0.2899;
  EXPECT(mismatches(&call) == 29);
  call.options.max_mismatch_fraction = 1;
  EXPECT(mismatches(&call) == -29);
}

static void test_formats_and_strides(void) {
  static const unsigned char big_endian_bfloat16[] = {0x40, 0xc0, 0x40, 0xa0, 0x40, 0x80,
                                                      0x40, 0x40, 0x40, 0x00, 0x3f, 0x80};
  static const int64_t backward[] = {-6, -2};
  Call call = usual_call();
  call.rule.kind = ULPCHECK_EXACT;
  call.actual = TENSOR(big_endian_bfloat16, "bfloat16");
  call.actual.byte_swapped = 1;
  EXPECT(mismatches(&call) == 6);
  call.actual.strides = backward;
  EXPECT(refused(&call, ULPCHECK_INVALID_VALUE, "reaches outside"));
  call.actual.offset = 10;
  EXPECT(mismatches(&call) == 0);

  static const float waves[] = {1, 0, 2, 0, 3, 0, 4, 0, 5, 0, 6, 1};
  call.actual = TENSOR(waves, "complex64");
  EXPECT(mismatches(&call) == 1);

  call = usual_call();
  call.options.dtype = "float8_e4m3fn";
  EXPECT(mismatches(&call) == 1);
}

static void test_rules(void) {
  Call call = usual_call();
  const ulpcheck_tensor bounds = call.expected;
  const ulpcheck_rule ulp = call.rule;
  ulpcheck_rule within = ULPCHECK_INIT(ulpcheck_rule);
  within.kind = ULPCHECK_WITHIN;
  within.bound = 0.5;
  const ulpcheck_rule* members[] = {&ulp, &within};
  call.rule.members = members;
  call.rule.member_count = 2;
  call.rule.bounds = &bounds;
  call.rule.rtol = call.rule.max = call.rule.scale = 0.75;
  call.rule.ksb = 1;
  static const int64_t expected[] = {2, 2, 2, 1, 1, 1, 2, 2, 2, 1};
  for (call.rule.kind = 1; call.rule.kind <= ULPCHECK_MAX_RELATIVE; ++call.rule.kind) {
    EXPECT(mismatches(&call) == expected[call.rule.kind - 1]);
  }

  static const unsigned char wrapped[] = {255, 1, 2, 3, 4, 7};
  call = usual_call();
  call.actual = TENSOR(wrapped, "uint8");
  call.expected = tensor_of(wrapped + 1, 1, "uint8");
  call.expected.rank = 0;
  call.rule = within;
  call.rule.bound = 3;
  EXPECT(mismatches(&call) == 2);
  call.rule.wrap_minus_one = UINT8_MAX;
  EXPECT(mismatches(&call) == 1);
}

static void test_bad_input(void) {
  static const int64_t negative[] = {-2, -3}, huge[] = {INT64_MAX, 2}, other[] = {3, 2};
  Call call;
#define REFUSES(change, status, words) \
  (call = usual_call(), change, EXPECT(refused(&call, status, words)))
  REFUSES(call.actual.size -= 1, ULPCHECK_INVALID_VALUE, "actual has 23 bytes");
  REFUSES(call.actual.data = NULL, ULPCHECK_INVALID_VALUE, "actual has 0 bytes");
  REFUSES(call.actual.offset = SIZE_MAX, ULPCHECK_INVALID_VALUE, "reaches outside");
  REFUSES(call.actual.strides = huge, ULPCHECK_INVALID_VALUE, "reaches outside");
  static const int64_t in_elements[] = {3, 1};
  REFUSES(call.actual.strides = in_elements, ULPCHECK_INVALID_VALUE, "give strides in bytes");
  REFUSES(call.actual.shape = NULL, ULPCHECK_INVALID_VALUE, "needs a shape");
  REFUSES(call.actual.shape = negative, ULPCHECK_INVALID_VALUE, "impossible shape (-2, -3)");
  REFUSES(call.actual.shape = huge, ULPCHECK_INVALID_VALUE, "impossible shape");
  REFUSES(call.expected.shape = other, ULPCHECK_INVALID_VALUE,
          "(3, 2), but actual has shape (2, 3)");
  REFUSES(call.expected.dtype = "double", ULPCHECK_INVALID_TYPE, "expected has dtype double");
  REFUSES(call.expected.dtype = NULL, ULPCHECK_INVALID_TYPE, "dtype NULL");
  REFUSES(call.rule.struct_size = 0, ULPCHECK_INVALID_VALUE, "ULPCHECK_INIT");
  REFUSES(call.rule.kind = 0, ULPCHECK_INVALID_VALUE, "rule has kind 0");
  REFUSES(call.rule.n = -1, ULPCHECK_INVALID_VALUE, "zero or positive");
  REFUSES(call.rule.underflow = 3, ULPCHECK_INVALID_VALUE, "underflow");
  REFUSES(call.rule.kind = ULPCHECK_ABS_ERROR, ULPCHECK_INVALID_VALUE, "bounds must not be NULL");
  REFUSES(call.rule.kind = ULPCHECK_ALL_OF, ULPCHECK_INVALID_VALUE, "at least one member");
  REFUSES(call.options.region_anchor = other, ULPCHECK_INVALID_VALUE, "together");
  REFUSES(call.options.max_mismatch_fraction = 2, ULPCHECK_INVALID_VALUE, "from 0 to 1");
  REFUSES(call.options.threads = -1, ULPCHECK_INVALID_VALUE, "threads");

  const ulpcheck_rule* itself[] = {&call.rule};
  REFUSES(
      (call.rule.kind = ULPCHECK_ANY_OF, call.rule.members = itself, call.rule.member_count = 1),
      ULPCHECK_INVALID_VALUE, "contains itself");
  const ulpcheck_report* report;
  EXPECT(ulpcheck_compare(NULL, NULL, NULL, NULL, &report) == ULPCHECK_INVALID_VALUE);
  EXPECT(ulpcheck_compare(NULL, NULL, NULL, NULL, NULL) == ULPCHECK_INVALID_VALUE);
}

static void test_structs_from_a_later_header(void) {
  const Call call = usual_call();
  struct {
    ulpcheck_options known;
    int64_t added;
  } later = {call.options, 0};
  later.known.struct_size = sizeof later;
  const ulpcheck_report* report;
  EXPECT(ulpcheck_compare(&call.actual, &call.expected, &call.rule, &later.known, &report) ==
         ULPCHECK_OK);
  ulpcheck_report_free(report);
  later.added = 1;
  EXPECT(ulpcheck_compare(&call.actual, &call.expected, &call.rule, &later.known, &report) !=
         ULPCHECK_OK);
}

/* Returns NULL if this thread always saw its own verdict and its own error. */
static void* call_repeatedly(void* own_name) {
  const Call good = usual_call();
  Call bad = good;
  bad.actual.dtype = own_name;
  for (int i = 0; i < 2000; ++i) {
    if (mismatches(&good) != 2 || !refused(&bad, ULPCHECK_INVALID_TYPE, own_name)) return own_name;
  }
  return NULL;
}

static void test_many_threads(void) {
  char names[][8] = {"north", "east", "south", "west"};
  pthread_t threads[4];
  for (int i = 0; i < 4; ++i) pthread_create(&threads[i], NULL, call_repeatedly, names[i]);
  for (int i = 0; i < 4; ++i) {
    void* wrong;
    pthread_join(threads[i], &wrong);
    EXPECT(wrong == NULL);
  }
}

int main(void) {
  test_the_report();
  test_selection_and_budget();
  test_formats_and_strides();
  test_rules();
  test_bad_input();
  test_structs_from_a_later_header();
  test_many_threads();
  printf("%s %s\n", ulpcheck_version(), ulpcheck_isa());
  return failures != 0;
}
