//! Samples a texture at four places. The code holds the texture's address, size and modes as constants.

use cranelift_codegen::ir::Value;
use cranelift_codegen::ir::types::{F32X4, I32, I32X4, I64};

use super::code::{Code, POINTER};
use crate::shader::texture::{Address, Filter, Texture};

/// Red, green, blue and alpha.
pub(super) fn sample(c: &Code, texture: &Texture, u: Value, v: Value) -> [Value; 4] {
    let float = |value: f64| c.float(u, value);
    // The texel at or before the coordinate, counting the border, and how far the next one weighs in.
    let locate = |coordinate: Value, size: u32| {
        let wrapped = match texture.address {
            Address::Repeat => c.greater(c.fsub(coordinate, c.floor(coordinate)), float(0.0)),
            Address::Clamp => c.saturate(coordinate),
        };
        if texture.filter == Filter::Nearest {
            let texel = c.integers(c.fmul(wrapped, float(size.into())));
            return (c.umin(c.plus(texel, 1), c.constant(I32X4, size.into())), float(0.0));
        }
        let place = c.mul_add(wrapped, float(size.into()), float(0.5));
        let whole = c.integers(place);
        (whole, c.fsub(place, c.fcvt_from_sint(F32X4, whole)))
    };
    let ((x, across), (y, down)) = (locate(u, texture.width), locate(v, texture.height));
    let row = texture.row_texels();
    let offsets = c.left(c.iadd(c.times(y, row as u64), x), 2);
    let base = c.constant(POINTER, texture.texels().as_ptr() as u64);
    let addresses = [0, 1, 2, 3].map(|lane| c.iadd(base, c.resize(POINTER, c.extractlane(offsets, lane), false)));
    if texture.filter == Filter::Nearest {
        return unpack(c, c.pack(&addresses.map(|address| c.load(I32, address, 0))));
    }
    let mix = |a: Value, b: Value, weight| c.mul_add(c.fsub(b, a), weight, a);
    let [upper, lower] = [0, 4 * row].map(|offset| {
        let pairs = addresses.map(|address| c.load(I64, address, offset));
        let [first, second] = [&pairs[..2], &pairs[2..]].map(|two| c.bitcast(I32X4, c.pack(two)));
        [[0, 2, 4, 6], [1, 3, 5, 7]].map(|lanes| c.shuffle(first, second, lanes))
    });
    [0, 1, 2, 3].map(|n| {
        let [upper, lower] = [upper, lower].map(|[left, right]| mix(channel(c, left, n), channel(c, right, n), across));
        normalized(c, mix(upper, lower, down), n)
    })
}

/// The channels of four RGBA8 pixels, from 0 to 1.
pub(super) fn unpack(c: &Code, pixels: Value) -> [Value; 4] {
    [0, 1, 2, 3].map(|n| normalized(c, channel(c, pixels, n), n))
}

/// Colours stay at their place in the word, which saves a shift until [`normalized`].
fn channel(c: &Code, pixels: Value, n: u32) -> Value {
    c.fcvt_from_sint(F32X4, if n == 3 { c.right(pixels, 24) } else { c.masked(pixels, 0xff << (8 * n)) })
}

fn normalized(c: &Code, channel: Value, n: u32) -> Value {
    c.fmul(channel, c.float(channel, 1.0 / f64::from(255 << (8 * (n % 3)))))
}
