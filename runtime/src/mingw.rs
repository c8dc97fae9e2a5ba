//! Takes the place of the functions that MinGW's C library rounds wrongly. `mul_add`, `round` and native code call them.

use choir_compiler::ir::Scalar;
use choir_compiler::ir::view::{Arith, MathOp};

#[unsafe(no_mangle)]
extern "C" fn fmaf(a: f32, b: f32, c: f32) -> f32 {
    libm::fmaf(a, b, c)
}

#[unsafe(no_mangle)]
extern "C" fn fma(a: f64, b: f64, c: f64) -> f64 {
    libm::fma(a, b, c)
}

#[unsafe(no_mangle)]
extern "C" fn roundf(a: f32) -> f32 {
    libm::roundf(a)
}

#[unsafe(no_mangle)]
extern "C" fn round(a: f64) -> f64 {
    libm::round(a)
}

/// MinGW's lose the angle of a large argument, and the low bits of a power.
macro_rules! evaluated {
    ($($single:ident $double:ident = $op:ident($($arg:ident),+);)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $single($($arg: f32),+) -> f32 {
            $double($($arg.into()),+) as f32
        }

        #[unsafe(no_mangle)]
        extern "C" fn $double($($arg: f64),+) -> f64 {
            Arith::Math(MathOp::$op($($arg.to_bits()),+)).evaluate(Scalar::F64).map_or(f64::NAN, f64::from_bits)
        }
    )*};
}

evaluated! { sinf sin = Sin(a); cosf cos = Cos(a); tanf tan = Tan(a); powf pow = Pow(a, b); }
