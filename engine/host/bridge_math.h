/* The functions of base/elementary.h and base/distributions.h, for Lua. They may be called on any
 * thread, and the only NaN that they return is one that LuaJIT takes for a number. */
#pragma once

#pragma GCC visibility push(default)

double neap_bridge_sin(double x);
double neap_bridge_cos(double x);
double neap_bridge_tan(double x);
double neap_bridge_asin(double x);
double neap_bridge_acos(double x);
double neap_bridge_atan(double x);
double neap_bridge_atan2(double y, double x);
double neap_bridge_sinh(double x);
double neap_bridge_cosh(double x);
double neap_bridge_tanh(double x);
double neap_bridge_exp(double x);
double neap_bridge_log(double x);
double neap_bridge_log2(double x);
double neap_bridge_log10(double x);
double neap_bridge_pow(double x, double y);

double neap_bridge_normal(double unit);
double neap_bridge_poisson(double unit, double mean);

#pragma GCC visibility pop
