//! Every arith op on every type, in both forms of native code, against the reference semantics.

use choir_compiler::ir::eval::{self, Fault};
use choir_compiler::ir::{OpKind, Predicate, Scalar, Type};
use choir_runtime::shader::{FourLanes, Lanes};
use fastrand::Rng;

use crate::linked::{BLANK, call_from_c};
use crate::support::{Stages, module, only_diagnostic, stage};

type Reference = Box<dyn Fn(&[u64]) -> Result<u64, Fault>>;

/// Text that makes `%result` of `%a`, `%b` and `%c`, with what it should give.
struct Check {
    text: String,
    from: Scalar,
    to: Scalar,
    /// How far a float result may be off, in units of the last place.
    slack: u64,
    /// Whether a zero may have either sign.
    any_zero: bool,
    /// Beyond this size of a finite first operand, the result is free.
    reach: f64,
    reference: Reference,
}

impl Check {
    fn new(
        text: String,
        from: Scalar,
        to: Scalar,
        reference: impl Fn(&[u64]) -> Result<u64, Fault> + 'static,
    ) -> Check {
        Check { text, from, to, slack: 0, any_zero: false, reach: f64::INFINITY, reference: Box::new(reference) }
    }

    /// Operand n comes in words 4n and 4n + 1, and the result leaves in words 64 and 65.
    fn body(&self) -> String {
        let (from, to) = (self.from, self.to);
        let carrier = |ty: Scalar| Scalar::int(ty.bits(), false);
        let convert = |ty: Scalar| if ty == Scalar::Bool { "cast" } else { "bitcast" };
        let mut text = "%shift = arith.constant() properties(32:i64) : !u64\n".to_owned();
        for (location, name) in ["a", "b", "c"].iter().enumerate() {
            text += &format!(
                "%{name}.0, %{name}.1 = gpu.stage_input() {{location = {location}:i64}} : !u32, !u32
                %{name}.2 = arith.cast(%{name}.0) : !u64
                %{name}.3 = arith.cast(%{name}.1) : !u64
                %{name}.4 = arith.shl(%{name}.3, %shift) : !u64
                %{name}.5 = arith.or(%{name}.2, %{name}.4) : !u64
                %{name}.6 = arith.cast(%{name}.5) : !{}
                %{name} = arith.{}(%{name}.6) : !{from}\n",
                carrier(from),
                convert(from),
            );
        }
        text + &format!(
            "{}
            %r.0 = arith.{}(%result) : !{}
            %r.1 = arith.cast(%r.0) : !u64
            %r.2 = arith.ushr(%r.1, %shift) : !u64
            %low = arith.cast(%r.1) : !u32
            %high = arith.cast(%r.2) : !u32
            gpu.stage_output(%low, %high) {{location = 0:i64}}",
            self.text,
            convert(to),
            carrier(to),
        )
    }

    #[track_caller]
    fn judge(&self, form: &str, operands: &[[u64; 3]; 4], outputs: &Lanes) {
        for (lane, operands) in operands.iter().enumerate() {
            let got = u64::from(outputs[64][lane]) | u64::from(outputs[65][lane]) << 32;
            let want = (self.reference)(operands).expect("operands without a fault");
            let value = |bits| eval::to_f64(self.to, bits);
            let both = |test: fn(f64) -> bool| self.to.is_float() && test(value(got)) && test(value(want));
            let agree = got.abs_diff(want) <= self.slack || both(f64::is_nan) || self.any_zero && both(|x| x == 0.0);
            let size = eval::to_f64(self.from, operands[0]).abs();
            let agree = agree || size.is_finite() && size > self.reach && value(got).abs() <= 1.0;
            let shown = operands.map(|bits| eval::display(self.from, bits));
            assert!(agree, "{form}: {} of {} {shown:?} gave {got:#x}, not {want:#x}", self.text, self.from);
        }
    }
}

fn operand(rng: &mut Rng, ty: Scalar) -> u64 {
    #[rustfmt::skip]
    const FLOATS: &[f64] = &[
        0.0, 0.5, 0.49999997, 1.0, 1.5, 2.0, 2.5, 3.0, 127.9, 128.0, 255.5, 256.0, 65504.0, 65520.0, 8388609.0, 2147483648.0,
        4294967296.0, 9223372036854775808.0, 6e-8, 2.98e-8, 1e-40, 1.00048828125001, f64::INFINITY, f64::NAN,
    ];
    let top = 1 << (ty.bits() - 1);
    let sign = if rng.bool() { 1.0 } else { -1.0 };
    let bits = match rng.u8(..4) {
        0 => rng.u64(..),
        1 if ty.is_float() => eval::from_f64(ty, sign * rng.f64() * 2f64.powi(rng.i32(-3..8))),
        2 if ty == Scalar::F32 => eval::from_f64(ty, f64::from(rng.i32(-60000..60000)) * std::f64::consts::FRAC_PI_2),
        _ if ty.is_float() => eval::from_f64(ty, sign * FLOATS[rng.usize(..FLOATS.len())]),
        1 => rng.u64(..=u64::from(ty.bits())),
        _ => [0, 1, u64::MAX, top, top - 1, (1 << 62) + (1 << 54) + 1, (1 << 24) + 1][rng.usize(..7)],
    };
    bits & ty.mask()
}

fn inputs(operands: &[[u64; 3]; 4]) -> Lanes {
    let mut inputs = BLANK;
    for n in 0..3 {
        inputs[4 * n] = operands.map(|lane| lane[n] as u32);
        inputs[4 * n + 1] = operands.map(|lane| (lane[n] >> 32) as u32);
    }
    inputs
}

fn run(checks: &[Check], quads: usize) {
    let functions = checks.iter().enumerate().map(|(n, check)| stage("vertex", &format!("s{n}"), &check.body()));
    let stages = Stages::new(&module(&functions.collect::<String>()));
    let (mut rng, mut cases) = (Rng::with_seed(5), Vec::new());
    for (n, (check, program)) in checks.iter().zip(&stages.programs).enumerate() {
        let code = FourLanes::new(program).expect(&check.text);
        let drawn = std::iter::repeat_with(|| [(); 3].map(|()| operand(&mut rng, check.from))).take(4 * quads);
        let (sound, faulty): (Vec<_>, Vec<_>) = drawn.partition(|operands| (check.reference)(operands).is_ok());
        assert!(sound.len() >= 4, "{}", check.text);
        for operands in sound.as_chunks().0 {
            check.judge("four lanes", operands, &code.run(&inputs(operands), &[0; _]).expect(&check.text));
            cases.push((n, *operands));
        }
        for (lane, operands) in (0..4).cycle().zip(faulty) {
            let mut quad = [sound[0]; 4];
            quad[lane] = operands;
            let fault =
                code.run(&inputs(&quad), &[0; _]).err().unwrap_or_else(|| panic!("{} {operands:x?}", check.text));
            assert!(only_diagnostic(fault).message.ends_with(&format!("lane {lane}")), "{}", check.text);
        }
    }
    let fed: Vec<_> = cases.iter().map(|(n, operands)| (*n, inputs(operands))).collect();
    for ((n, operands), outputs) in cases.iter().zip(call_from_c(&stages.programs, &[0; _], &fed)) {
        checks[*n].judge("host function", operands, &outputs);
    }
}

fn same_type_check(kind: OpKind, ty: Scalar) -> Option<Check> {
    let def = kind.def();
    let admitted = def.class.contains(&ty.into()) && (kind != OpKind::Tf32Round || ty == Scalar::F32);
    eval::arith(kind, ty, &[1, 1, 1]).filter(|_| admitted)?.ok();
    let text = format!("%result = {}({}) : !{ty}", def.name, ["%a", "%b", "%c"][..def.operands.len()].join(", "));
    let ulps = match kind {
        OpKind::Exp | OpKind::Expm1 | OpKind::Log | OpKind::Log1p | OpKind::Sin | OpKind::Cos => 4,
        OpKind::Tanh => 5,
        OpKind::Tan | OpKind::Atan2 => 6,
        OpKind::Pow => 16,
        _ => 0,
    };
    let check = Check::new(text, ty, ty, move |operands| eval::arith(kind, ty, operands).expect("an op of the type"));
    let any_zero = matches!(kind, OpKind::Min | OpKind::Max);
    let reach = if matches!(kind, OpKind::Sin | OpKind::Cos) { 1e5 } else { check.reach };
    Some(Check { slack: if ty.bits() == 16 { ulps.min(1) } else { ulps }, any_zero, reach, ..check })
}

#[test]
fn ops_of_one_type() {
    let pairs = OpKind::all().flat_map(|kind| Scalar::ALL.iter().map(move |&ty| (kind, ty)));
    run(&pairs.filter_map(|(kind, ty)| same_type_check(kind, ty)).collect::<Vec<_>>(), 24);
}

#[test]
fn f32_functions_keep_their_error_bounds() {
    let kinds = [OpKind::Exp, OpKind::Log, OpKind::Sin, OpKind::Cos, OpKind::Pow, OpKind::Atan2];
    run(&kinds.map(|kind| same_type_check(kind, Scalar::F32).expect("a float op")), 2000);
}

#[test]
fn constant_operands_take_no_wrong_short_cut() {
    let with_constant = |(kind, ty, literal): (OpKind, Scalar, f64)| {
        let bits = eval::cast(Scalar::F64, ty, literal.to_bits()).unwrap_or(0);
        let literal = if ty.is_float() { format!("{literal}:f64").to_lowercase() } else { format!("{literal}:i64") };
        let text =
            format!("%k = arith.constant() properties({literal}) : !{ty}\n%result = {}(%a, %k) : !{ty}", kind.name());
        let reference = Box::new(move |x: &[u64]| eval::arith(kind, ty, &[x[0], bits]).expect("an op of the type"));
        Check { text, reference, ..same_type_check(kind, ty).expect("an op of the type") }
    };
    let powers = [0.0, 1.0, 2.0, 2.5, 7.0, 40.0, -3.0, 4096.0].map(|y| (OpKind::Pow, Scalar::F32, y));
    let bounds =
        [(OpKind::Min, f64::NAN), (OpKind::Min, 1.0), (OpKind::Max, 0.5)].map(|(kind, y)| (kind, Scalar::F32, y));
    let integers =
        [(OpKind::Div, -1.0), (OpKind::Div, 7.0), (OpKind::Rem, -4.0), (OpKind::Shr, 7.0), (OpKind::Ushr, 3.0)];
    let integers = [Scalar::I8, Scalar::I32].into_iter().flat_map(|ty| integers.map(|(kind, y)| (kind, ty, y)));
    run(&powers.into_iter().chain(bounds).chain(integers).map(with_constant).collect::<Vec<_>>(), 100);
}

#[test]
fn casts() {
    let pairs = Scalar::ALL.iter().flat_map(|&from| Scalar::ALL.iter().map(move |&to| (from, to)));
    let cast = |(from, to)| {
        Check::new(format!("%result = arith.cast(%a) : !{to}"), from, to, move |x| eval::cast(from, to, x[0]))
    };
    run(&pairs.map(cast).collect::<Vec<_>>(), 32);
}

#[test]
fn comparisons_and_overflow() {
    let mut checks = Vec::new();
    for &ty in Scalar::ALL {
        let legal = if ty.is_int() { Predicate::ALL.len() } else { 2 + 4 * usize::from(ty.is_float()) };
        checks.extend(Predicate::ALL[..legal].iter().map(|&predicate| {
            let text = format!("%result = arith.cmp(%a, %b) {{{predicate}}} : !bool");
            Check::new(text, ty, Scalar::Bool, move |x| Ok(eval::compare(predicate, ty, x[0], x[1]).into()))
        }));
    }
    for kind in [OpKind::Addo, OpKind::Subo, OpKind::Mulo] {
        let text = |results| format!("{results} = {}(%a, %b) : !i64, !bool", kind.name());
        let pair = move |x: &[u64]| eval::overflowing(kind, x[0], x[1]);
        checks.push(Check::new(text("%result, %flag"), Scalar::I64, Scalar::I64, move |x| Ok(pair(x).0)));
        checks.push(Check::new(text("%sum, %result"), Scalar::I64, Scalar::Bool, move |x| Ok(pair(x).1.into())));
    }
    run(&checks, 12);
}

/// (a, b, a, a) + c goes through an array and a shuffle, and the result is b + c if b < a, else a + c.
#[test]
fn vectors_and_arrays() {
    let check = |&ty: &Scalar| {
        let text = format!(
            "%as = arith.splat(%a) : !vec4x{ty}
            %cs = arith.splat(%c) : !vec4x{ty}
            %mixed = arith.insert(%as, %b) {{index = 1:i64}} : !vec4x{ty}
            %sums = arith.add(%mixed, %cs) : !vec4x{ty}
            %less = arith.vec_cmp(%mixed, %as) {{lt}} : !vec4x{bits}
            %flag = arith.extract(%less) {{index = 1:i64}} : !{bits}
            %array = memref.alloca() : !memref<8,arith.{ty},local>
            %four = arith.constant() properties(4:i64) : !{bits}
            memref.store(%sums, %array, %four)
            %back = memref.load(%array, %four) : !vec4x{ty}
            %two = arith.vec_shuffle(%back) {{indices = \"1,3\"}} : !vec2x{ty}
            %zero = arith.constant() properties(0:i64) : !index
            memref.store(%two, %array, %zero)
            %one = arith.constant() properties(1:i64) : !{bits}
            %which = arith.sub(%one, %flag) : !{bits}
            %result = memref.load(%array, %which) : !{ty}",
            bits = Scalar::int(ty.bits(), true),
        );
        Check::new(text, ty, ty, move |x| {
            let least = if eval::compare(Predicate::Lt, ty, x[1], x[0]) { x[1] } else { x[0] };
            eval::arith(OpKind::Add, ty, &[least, x[2]]).expect("a number")
        })
    };
    let has_vectors = |ty: &&Scalar| Type::arith_types().any(|other| other == Type::Vector(**ty, 4));
    run(&Scalar::ALL.iter().filter(has_vectors).map(check).collect::<Vec<_>>(), 16);
}
