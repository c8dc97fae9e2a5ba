//! Reading scenes and their textures.

use std::io::Cursor;
use std::path::Path;

use choir_runtime::shader::{Error, Image, Renderer, Scene, SceneProblem};
use choir_tests::scratch_file;
use png::{BitDepth, ColorType};

use crate::raster::SAMPLING;
use crate::support::{PLAIN_FRAGMENT, PLAIN_VERTEX, Stages, UV, cover, pair, scene};

fn located(problem: &SceneProblem) -> String {
    format!("{}: {problem}", problem.place.line)
}

#[test]
fn a_wrong_scene_names_its_line_and_key() {
    let stages = Stages::new(&pair(PLAIN_VERTEX, PLAIN_FRAGMENT));
    let (folder, _) = scratch_file("broken.png", "not a picture");
    let draw = |rest: &str| scene([4, 4], &[rest]);
    for (text, expected) in [
        (String::new(), "1: the key `size` is missing"),
        ("size = [0, 4]".to_owned(), "1: `size`: the size is 0x4"),
        ("size = [16384, 16384]".to_owned(), "1: `size`: the size is 16384x16384, and an image may have"),
        ("size = [4, 4]\n[draw]".to_owned(), "2: `draw`: expected tables that start with `[[draw]]`"),
        ("size = [4, 4]\n\n[[draw]]\nvertex = 'v'".to_owned(), "3: `draw`: the key `fragment` is missing"),
        (draw("depth = less"), "6: `depth`: "),
        (draw("blnd = 'additive'"), "6: `draw.blnd`: there is no such key; did you mean `blend`?"),
        (draw("blend = 'over'"), "6: `draw.blend`: `over` is unknown; choose from `replace`, "),
        (draw("attributes.16 = []"), "6: `draw.attributes.16`: a location is a number from 0 to 15"),
        (draw("attributes.0 = [\n[1, 2],\n[3]]"), "8: `draw.attributes.0`: expected a row of 2, as the first is"),
        (draw("indices = [0, -1]"), "6: `draw.indices`: expected an integer from 0 to 4294967295, found `-1`"),
        (draw(&format!("push = {:?}", [0; 33])), "6: `draw.push`: expected a list of up to 32 numbers"),
        (draw("uniforms.0 = ['é']"), "6: `draw.uniforms.0`: expected a number, found `'é'`"),
        (draw("textures.0 = { file = 'gone.png' }"), "6: `draw.textures.0.file`: cannot read FOLDER/gone.png: "),
        (
            draw("textures.0 = { file = 'broken.png' }"),
            "6: `draw.textures.0.file`: cannot read FOLDER/broken.png: it is not",
        ),
        (draw("").replace("'f'", "'v'"), "5: `draw.fragment`: `v` is a vertex stage, not a fragment stage"),
        (draw("").replace("'v'", "'vv'"), "4: `draw.vertex`: `vv` is no vertex stage of the file; did you mean `v`?"),
        (draw(""), "3: `draw`: there are no vertices"),
        (draw("vertices = 4000000000"), "3: `draw`: it has 4000000000 `vertices`"),
        (draw("vertices = 3\ninstances = 4000000000"), "3: `draw`: its `instances` make 4000000000 triangles"),
    ] {
        let Err(Error::Scene(problem)) = stages.try_draw(&text, folder.path()) else { panic!("{text}") };
        let shown = located(&problem).replace(folder.path().join("").to_str().unwrap(), "FOLDER/");
        assert!(shown.starts_with(expected), "{shown}");
    }
}

#[test]
fn likely_slips_are_warnings() {
    let fragment = format!("{SAMPLING}\n%p, %q = gpu.push_constant() {{offset = 0:i64}} : !f32, !f32");
    let stages = Stages::new(&pair(PLAIN_VERTEX, &fragment));
    let text = scene([4, 4], &["attributes.0 = [[0], [0]]\nindices = [0, 1, 2, 0]\npush = [0, 1]"]);
    let renderer = Renderer::new(&Scene::parse(text.as_bytes(), Path::new("")).unwrap(), &stages.programs).unwrap();
    let expected = [
        "8: `draw.push`: word 1 is read as f32; write it with a decimal point",
        "6: `draw.attributes.0`: there is no row for vertex 2, so it reads (0, 0, 0, 1)",
        "3: `draw`: `attributes.1` is missing, so the vertex stage reads (0, 0, 0, 1)",
        "7: `draw.indices`: 4 vertices leave the last triangle unfinished",
        "3: `draw`: `textures.3` is missing, so `f` samples zeros",
    ];
    assert_eq!(renderer.warnings.iter().map(located).collect::<Vec<_>>(), expected);
}

#[test]
fn line_ends_and_a_byte_order_mark_change_nothing() {
    let (stages, clean) = (Stages::new(&pair(PLAIN_VERTEX, PLAIN_FRAGMENT)), scene([4, 4], &[&cover(0.5, UV)]));
    let outcomes = |text: &str| {
        [text.to_owned(), text.replace("strip", "fan")]
            .map(|text| format!("{:?}", stages.try_draw(&text, Path::new(""))))
    };
    for saved in [clean.replace('\n', "\r\n"), clean.replace('\n', "\r"), format!("\u{feff}{clean}")] {
        assert_eq!(outcomes(&saved), outcomes(&clean));
    }
}

#[test]
fn every_kind_of_png_becomes_rgba8() {
    for (color, depth, data, expected) in [
        (ColorType::Grayscale, BitDepth::One, &[0x80][..], [255; 4]),
        (ColorType::GrayscaleAlpha, BitDepth::Eight, &[9, 7], [9, 9, 9, 7]),
        (ColorType::Indexed, BitDepth::Two, &[0x40], [4, 5, 6, 8]),
        (ColorType::Rgb, BitDepth::Sixteen, &[0xff, 0xff, 0x00, 0xff, 0x80, 0x80], [255, 1, 128, 255]),
    ] {
        let mut bytes = Vec::new();
        let mut encoder = png::Encoder::new(&mut bytes, 1, 1);
        encoder.set_color(color);
        encoder.set_depth(depth);
        if color == ColorType::Indexed {
            encoder.set_palette(vec![1, 2, 3, 4, 5, 6]);
            encoder.set_trns(vec![7, 8]);
        }
        encoder.write_header().unwrap().write_image_data(data).unwrap();
        assert_eq!(Image::from_png(Cursor::new(&bytes)).unwrap().pixels, [expected], "{color:?}");
        assert!(Image::from_png(Cursor::new(&bytes[..bytes.len() - 20])).is_err());
    }
}
