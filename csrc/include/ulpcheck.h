/* ulpcheck: checks a tensor against its reference. docs/c-library.md is the manual.
 *
 * Zero every struct that you pass in, and set its struct_size: ULPCHECK_INIT does both. Later
 * releases only add fields at the end, where zero keeps the earlier behaviour.
 *
 * Every function may be called from many threads at once. None throws, and none keeps a pointer
 * that it was given.
 *
 * The library also exports tvf_verify_data, as declared by Arm's verify.h.
 */
#ifndef ULPCHECK_H_
#define ULPCHECK_H_

#include <stddef.h>
#include <stdint.h>

#define ULPCHECK_API __attribute__((visibility("default")))

/* ulpcheck_rule rule = ULPCHECK_INIT(ulpcheck_rule); */
#ifdef __cplusplus
#define ULPCHECK_INIT(type)             \
  [] {                                  \
    type zeroed{};                      \
    zeroed.struct_size = sizeof zeroed; \
    return zeroed;                      \
  }()
extern "C" {
#else
#define ULPCHECK_INIT(type) {.struct_size = sizeof(type)}
#endif

/* Whether a comparison could be made. The verdict is in the report. */
typedef enum ulpcheck_status {
  ULPCHECK_OK = 0,
  ULPCHECK_INVALID_VALUE = 1,
  ULPCHECK_INVALID_TYPE = 2,
  ULPCHECK_OUT_OF_MEMORY = 3,
  ULPCHECK_INTERNAL_ERROR = 4
} ulpcheck_status;

typedef struct ulpcheck_tensor {
  size_t struct_size;
  const void* data;  /* Need not be aligned. */
  size_t size;       /* Bytes at `data`. No element may lie outside them. */
  const char* dtype; /* "float32", "bfloat16", "int8", "bool", "complex64", ... */
  size_t rank;       /* Zero for a scalar. */
  const int64_t* shape;
  const int64_t* strides; /* In bytes; 0, or at least an element in magnitude. NULL: C order. */
  size_t offset;          /* Bytes from `data` to the element at index zero. */
  size_t byte_swapped;    /* Non-zero if the byte order is not this machine's. */
} ulpcheck_tensor;

enum {
  ULPCHECK_EXACT = 1,
  ULPCHECK_ULP = 2,
  ULPCHECK_ABS_ERROR = 3,
  ULPCHECK_CLOSE = 4,
  ULPCHECK_WITHIN = 5,
  ULPCHECK_ANY_OF = 6,
  ULPCHECK_ALL_OF = 7,
  ULPCHECK_DOT_PRODUCT = 8,
  ULPCHECK_REDUCE_PRODUCT = 9,
  ULPCHECK_MAX_RELATIVE = 10
};

enum { ULPCHECK_UNDERFLOW_STRICT = 0, ULPCHECK_UNDERFLOW_FLUSH = 1, ULPCHECK_UNDERFLOW_BAND = 2 };

/* The fields are the arguments of the Python rules. A kind ignores those that are not its own. */
typedef struct ulpcheck_rule {
  size_t struct_size;
  int32_t kind;
  int32_t nan_fails; /* Non-zero for equal_nan=False. */
  int32_t underflow; /* ULP, ABS_ERROR */
  int32_t bitwise;   /* EXACT */

  double n;                /* ULP, REDUCE_PRODUCT */
  const double* lower;     /* ULP. NULL for `n`. */
  double rtol, atol;       /* CLOSE */
  double bound;            /* WITHIN, if there are no `bounds` */
  uint64_t wrap_minus_one; /* WITHIN: the period less one, such as UINT8_MAX. Zero for none. */
  const ulpcheck_tensor* bounds; /* ABS_ERROR, DOT_PRODUCT; optional in WITHIN, REDUCE_PRODUCT */
  double lower_bound;            /* ABS_ERROR */
  double normal_divisor;         /* ABS_ERROR. Zero for 1. */

  const struct ulpcheck_rule* const* members; /* ANY_OF, ALL_OF */
  size_t member_count;

  double ksb, abs_bound, variance_error_bound; /* DOT_PRODUCT */
  int64_t s;                                   /* DOT_PRODUCT */
  double max, scale, ulp_bound;                /* MAX_RELATIVE */
} ulpcheck_rule;

typedef struct ulpcheck_options {
  size_t struct_size;
  const ulpcheck_tensor* where; /* Of the same shape. Strides of zero broadcast it. */
  const int64_t* region_anchor; /* Both or neither, with one number for each axis. */
  const int64_t* region_shape;
  int64_t max_mismatches;
  double max_mismatch_fraction;
  const ulpcheck_rule* cap;
  const char* dtype; /* The format whose ULP applies, for values held in a wider float. */
  int64_t threads;   /* An upper limit. Zero for the default. */
} ulpcheck_options;

typedef struct ulpcheck_value {
  double real, imag;
  unsigned char bytes[16]; /* As stored, in this machine's order: exact for 64-bit integers. */
} ulpcheck_value;

typedef struct ulpcheck_mismatch {
  size_t struct_size;
  const int64_t* index; /* One number for each axis. */
  int64_t flat_index;   /* In C order. */
  ulpcheck_value actual, expected;
  double error, allowed, ulp_error;
} ulpcheck_mismatch;

/* The fields are those of the Python report. Everything it points to lives as long as it does. */
typedef struct ulpcheck_report {
  size_t struct_size;
  int32_t passed;
  int64_t checked, mismatches, nan_mismatches, inf_mismatches, cap_mismatches, allowed_mismatches;
  double max_abs_error, max_rel_error, max_ulp_error;
  const ulpcheck_mismatch* first; /* These three are NULL if there is none. */
  const ulpcheck_mismatch* worst;
  const ulpcheck_mismatch* first_beyond_cap;
  const ulpcheck_mismatch* const* worst_few;
  size_t worst_few_count;
  const char* message;
} ulpcheck_report;

/* `expected` has the shape of `actual`, or is a scalar. `options` may be NULL.
 * On ULPCHECK_OK, *report is to be freed with ulpcheck_report_free. Otherwise it is NULL. */
ULPCHECK_API ulpcheck_status ulpcheck_compare(const ulpcheck_tensor* actual,
                                              const ulpcheck_tensor* expected,
                                              const ulpcheck_rule* rule,
                                              const ulpcheck_options* options,
                                              const ulpcheck_report** report);

/* Accepts NULL. */
ULPCHECK_API void ulpcheck_report_free(const ulpcheck_report* report);

/* Why this thread's last comparison could not be made, or "". Valid until it compares again. */
ULPCHECK_API const char* ulpcheck_last_error(void);

ULPCHECK_API const char* ulpcheck_version(void);

/* "avx512", "avx2" or "baseline". NULL if ULPCHECK_ISA is set to something else. */
ULPCHECK_API const char* ulpcheck_isa(void);

#ifdef __cplusplus
}
#endif

#endif /* ULPCHECK_H_ */
