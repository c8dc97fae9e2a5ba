//! The transcendental functions of the C library.

use choir_compiler::ir::OpKind;
use cranelift_codegen::ir::Value;
use cranelift_codegen::ir::types::F32;

use super::code::Code;

macro_rules! library {
    ($($single:ident $double:ident($($arg:ident),+);)*) => {
        unsafe extern "C" {
            $(fn $single($($arg: f32),+) -> f32;
            fn $double($($arg: f64),+) -> f64;)*
        }

        /// Each function's symbol and address.
        pub(super) fn symbols() -> Vec<(&'static str, *const u8)> {
            vec![$((stringify!($single), $single as *const u8), (stringify!($double), $double as *const u8)),*]
        }
    };
}

library! {
    expf exp(x); expm1f expm1(x); logf log(x); log1pf log1p(x); sinf sin(x); cosf cos(x); tanf tan(x); tanhf tanh(x);
    powf pow(x, y); atan2f atan2(y, x); floorf floor(x); truncf trunc(x); fmaf fma(a, b, c);
}

/// The function that an op is named after, on f32, f64 or four f32.
pub(super) fn call(c: &Code, kind: OpKind, args: &[Value]) -> Value {
    let ty = c.ty(args[0]);
    if ty.is_vector() {
        let lane = |lane| args.iter().map(|&arg| c.extractlane(arg, lane)).collect::<Vec<_>>();
        return c.pack(&[0, 1, 2, 3].map(|n| call(c, kind, &lane(n))));
    }
    let name = format!("{}{}", kind.stem(), if ty == F32 { "f" } else { "" });
    c.call(&name, args, Some(ty)).expect("the result that was asked for")
}
