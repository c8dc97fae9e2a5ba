/* For the tests' object files. MinGW's rounds twice, and that of wine 8 loses the sign of a product that underflows. */
__attribute__((target("fma"))) double fma(double a, double b, double c) {
    __asm__("vfmadd231sd %2, %1, %0" : "+x"(c) : "x"(a), "x"(b));
    return c;
}
