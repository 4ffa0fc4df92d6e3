/* log, log2 and log10. */
#include "base/elementary/logarithm.h"

#include "base/elementary.h"

/* log(x) * factor, where x is not a positive, normal number. */
OUT_OF_LINE double unusual_log(double x, table_pair factor) {
    if (x == 0) return -INFINITE;
    if (!(x > 0)) return QUIET_NAN;
    return x == INFINITE ? x : log_to_base(log_join(log_split_any(x)), factor);
}

double elementary_log(double x) {
    if (RARELY(!is_positive_normal(x))) return unusual_log(x, (table_pair){1, 0});
    const pair result = log_join(log_split(x, 0));
    return result.high + result.low;
}

double elementary_log2(double x) {
    if (RARELY(!is_positive_normal(x))) return unusual_log(x, elementary_logs.log2_of_e);
    return log_to_base(log_join(log_split(x, 0)), elementary_logs.log2_of_e);
}

double elementary_log10(double x) {
    if (RARELY(!is_positive_normal(x))) return unusual_log(x, elementary_logs.log10_of_e);
    return log_to_base(log_join(log_split(x, 0)), elementary_logs.log10_of_e);
}
