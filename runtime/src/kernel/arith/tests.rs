//! Holds the typed loops to the reference semantics.

use choir_compiler::ir::view::MathOp;
use choir_compiler::ir::{OpKind, Predicate};

use super::routines::exp;
use super::*;

fn sample(random: &mut fastrand::Rng, scalar: Scalar) -> u64 {
    let top = 1u64 << (scalar.bits() - 1);
    let bits = match random.u8(..4) {
        0 => [0, 1, top, top - 1, u64::MAX, scalar.bits().into()][random.usize(..6)],
        1 if scalar.is_float() => eval::from_f64(scalar, f64::from(random.i32(-600..600)) / 2.0),
        2 if scalar.is_float() => eval::from_f64(scalar, [1.0, -1.0][random.usize(..2)] * 2f64.powi(random.i32(0..34))),
        1 | 2 => random.u64(..) >> random.u32(..64),
        _ => random.u64(..),
    };
    bits & scalar.mask()
}

fn agrees(operation: Operation, from: Scalar, to: Scalar) {
    let Some(routine) = routine(operation) else { return };
    let operands = [0, 2, 4].map(|plane| Register { plane, wide: from.bits() == 64 });
    let result = Register { plane: 6, wide: to.bits() == 64 };
    let (mut random, mut registers) = (fastrand::Rng::with_seed(1), Registers::new(8, 1));
    for _ in 0..200 {
        let values = operands.map(|_| sample(&mut random, from));
        operands.iter().zip(values).for_each(|(&register, bits)| registers.set(register, 0, bits));
        let is_sure = routine(&mut registers, &Mask::first(1), result, &operands);
        let got = (is_sure || is_always_right(operation)).then(|| registers.get(result, 0));
        let picks = matches!(operation, Computation::Arith(Arith::Number(NumberOp::Min(..) | NumberOp::Max(..)), _));
        let same = |a: u64, b: u64| {
            let (x, y) = (eval::to_f64(to, a), eval::to_f64(to, b));
            a == b || to.is_float() && (x.is_nan() && y.is_nan() || picks && x == y)
        };
        match (got, with_operands(operation, values).evaluate()) {
            (None, expected) if expected.is_err() || operation.faulting_operand().is_none() => {}
            (Some(got), Ok(expected)) if same(got, expected) => {}
            (got, expected) => panic!("{operation:?} of {values:x?} gives {got:x?}, not {expected:x?}"),
        }
    }
}

#[test]
fn exp_is_that_of_the_reference_semantics_and_nearly_always_sure() {
    let (mut random, mut unsure) = (fastrand::Rng::with_seed(3), 0);
    for _ in 0..100_000 {
        let power = (random.f32() - 0.5) * [1e-3, 4.0, 240.0][random.usize(..3)];
        let expected = Arith::Math(MathOp::Exp(power.to_bits().into())).evaluate(Scalar::F32);
        let (value, is_sure) = exp(power);
        assert!(!is_sure || Ok(value.to_bits().into()) == expected, "exp({power})");
        unsure += u32::from(!is_sure);
    }
    assert!(unsure < 20 && exp(f32::NEG_INFINITY) == (0.0, true) && !exp(f32::NAN).1);
}

#[test]
fn division_by_a_constant_is_exact() {
    let (mut random, mut registers) = (fastrand::Rng::with_seed(2), Registers::new(2, 1));
    let [operand, result] = [0, 1].map(|plane| Register { plane, wide: false });
    for _ in 0..5000 {
        let [a, divisor] = [0, 1].map(|least| sample(&mut random, Scalar::U32).max(least));
        registers.set(operand, 0, a);
        for (op, expected) in
            [(NumberOp::Div((), ()).into(), a / divisor), (IntegerOp::Rem((), ()).into(), a % divisor)]
        {
            let routine = by_constant(Computation::Arith(op, Scalar::U32), divisor).unwrap();
            assert!(routine(&mut registers, &Mask::first(1), result, &[operand]));
            assert_eq!(registers.get(result, 0), expected, "{op:?} of {a} and {divisor}");
        }
    }
}

#[test]
fn typed_loops_agree_with_the_reference_semantics() {
    for &from in Scalar::ALL {
        for kind in OpKind::all().filter(|kind| kind.def().class.contains(&from.into())) {
            if let Some(op) = Arith::new(kind, &[(); 3]).filter(|_| eval::arith(kind, from, &[1, 1]).is_some()) {
                agrees(Computation::Arith(op, from), from, from);
            }
        }
        for &predicate in Predicate::ALL.iter().filter(|predicate| !from.is_float() || predicate.split().1.is_none()) {
            agrees(Computation::Compare { predicate, ty: from, a: (), b: () }, from, Scalar::Bool);
        }
        Scalar::ALL.iter().for_each(|&to| agrees(Computation::Cast { from, to, value: () }, from, to));
    }
}
