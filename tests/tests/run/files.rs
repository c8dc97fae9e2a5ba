//! `.npy` files as people save them.

use choir_compiler::ir::Scalar;
use choir_runtime::kernel::{Buffer, npy};

pub(crate) fn npy_file(descr: &str, fortran: bool, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!(
        "{{'descr': {descr}, 'fortran_order': {}, 'shape': {shape}, }}\n",
        if fortran { "True" } else { "False" }
    );
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

#[test]
fn fortran_order_and_big_endian_files_read_as_plain_ones() {
    let expected = Buffer::from_bits(Scalar::I16, (0..12u32).map(u64::from));
    let columns = [0i16, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11].map(i16::to_be_bytes).concat();
    let file = npy_file("'>i2'", true, "(2, 3, 2)", &columns);
    assert_eq!(npy::read(&file[..], Scalar::I16), Ok((expected, vec![2, 3, 2])));
}

#[test]
fn every_type_and_shape_survives_a_round_trip() {
    for &scalar in Scalar::ALL {
        for shape in [&[][..], &[0], &[5], &[2, 3]] {
            let count = shape.iter().product::<u64>() as u32;
            let buffer = Buffer::from_bits(scalar, (0..count).map(|n| !u64::from(n) & scalar.mask()));
            let file = npy::write(&buffer, shape);
            assert_eq!((file.len() - buffer.bytes().len()) % 64, 0);
            assert_eq!(npy::read(&file[..], scalar), Ok((buffer, shape.to_vec())));
        }
    }
}

#[test]
fn bf16_is_read_from_bits_or_raw_pairs() {
    for descr in ["'<u2'", "'<V2'", "'|V2'"] {
        assert_eq!(
            npy::read(&npy_file(descr, false, "(1,)", &[0x80, 0x3f])[..], Scalar::Bf16).unwrap().0.get(0),
            0x3f80
        );
    }
}

#[test]
fn a_wrong_file_is_named_for_what_it_is() {
    for (file, cause) in [
        (npy_file("'<f8'", false, "(1,)", &[0; 8]), "holds float64, not float32"),
        (npy_file("'<i4'", false, "(1,)", &[0; 4]), "holds int32, not float32"),
        (npy_file("'|O'", false, "(1,)", &[0; 8]), "holds the dtype `|O`"),
        (npy_file("[('a', '<f4')]", false, "(1,)", &[0; 4]), "holds records"),
        (npy_file("'<f4'", false, "(3,)", &[0; 11]), "ends before the 3 values"),
        (npy_file("'<f4'", false, "(1000000, 1000000)", &[]), "more than the 2 GiB"),
        (npy_file("'<f4'", false, "(4294967296, 4294967296, 0)", &[]), "more than the 2 GiB"),
        (npy_file("'<f4'", false, "(-1,)", &[]), "damaged header"),
        (npy_file(&"[".repeat(5000), false, "()", &[]), "damaged header"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff".to_vec(), "damaged header"),
        (b"PK\x03\x04".to_vec(), "`numpy.savez`"),
        (b"1.0, 2.0\n".to_vec(), "not in NumPy's"),
        (Vec::new(), "not in NumPy's"),
    ] {
        let error = npy::read(&file[..], Scalar::F32).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}
