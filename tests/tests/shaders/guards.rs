//! Faults and endless loops while drawing, and the preview's bounds.

use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use choir_runtime::shader::{Error, Image, Picture, Preview, Scene};

use crate::support::{PLAIN_FRAGMENT, PLAIN_VERTEX, Stages, UV, cover, only_diagnostic, pair, pixel, scene};

/// `%column` is the pixel's x.
const START: &str = "
    %x, %y, %z, %w = gpu.frag_coord() : !f32, !f32, !f32, !f32
    %column = arith.cast(%x) : !i32
    %zero = arith.constant() properties(0:i64) : !i32
    %one = arith.constant() properties(1:i64) : !i32
    %five = arith.constant() properties(5:i64) : !i32
    %left = arith.sub(%five, %column) : !i32
    %array = memref.alloca() : !memref<5,arith.f32,local>
    gpu.stage_output(%w, %w, %w, %w) {location = 0:i64}";

fn draw(body: &str, width: u32) -> Result<Image, (String, String)> {
    let stages = Stages::new(&pair(PLAIN_VERTEX, &format!("{START}\n{body}")));
    stages.try_draw(&scene([width, 40], &[&cover(0.5, UV)]), Path::new("")).map_err(|error| {
        let diagnostic = only_diagnostic(error);
        (stages.line(diagnostic.span).replace("!arith.", "!"), diagnostic.message)
    })
}

#[test]
fn a_fault_names_its_line_and_the_first_pixel() {
    for (line, message) in [
        ("%q = arith.div(%five, %left) : !i32", "division by zero, at pixel (5, 0)"),
        ("%q = arith.shl(%five, %left) : !i32", "a shift of i32 by 32 or more, at pixel (6, 0)"),
        ("memref.store(%x, %array, %column)", "index 5 is out of bounds for an array of 5 elements, at pixel (5, 0)"),
        (
            "%q = memref.load(%array, %five) : !f32",
            "index 5 is out of bounds for an array of 5 elements, at pixel (0, 0)",
        ),
        (
            "%q = memref.load(%array, %one) : !vec2xf32",
            "a vector of 2 needs an index that is a multiple of 2, not 1, at pixel (0, 0)",
        ),
        (
            "%q = memref.load(%array, %zero) : !vec16xf32",
            "a vector of 16 at index 0 is out of bounds for an array of 5 elements, at pixel (0, 0)",
        ),
    ] {
        assert_eq!(draw(line, 8).unwrap_err(), (line.to_owned(), message.to_owned()));
    }
}

#[test]
fn a_lane_that_is_not_drawn_or_does_not_reach_the_op_cannot_fault() {
    let faulty = "%q = arith.div(%five, %left) : !i32\nmemref.store(%x, %array, %column)";
    let branch = "%c = arith.cmp(%column, %five) {lt} : !bool\n%not = arith.not(%c) : !bool";
    for (body, width) in [
        (format!("%d = gpu.dpdx(%x) : !f32\n{faulty}"), 5),
        (format!("{branch}\nscf.if(%c) {{\n^bb0:\n{faulty}\n}}"), 8),
        (format!("{branch}\nscf.if(%not) {{\n^bb0:\nfunc.return()\n}}\n{faulty}"), 8),
    ] {
        assert_eq!(pixel(&draw(&body, width).expect(&body), 4, 39), [255; 4]);
    }
}

/// Loops from 0 to `end`, each within the one before.
fn nest(loops: &[(&str, &str)]) -> String {
    let heads = loops
        .iter()
        .enumerate()
        .map(|(n, (end, step))| format!("scf.for(%zero, {end}, {step}) {{\n^bb0(%i{n}: !i32):\n"));
    heads.collect::<String>() + &"scf.yield()\n}\n".repeat(loops.len())
}

#[test]
fn an_endless_loop_is_blamed_and_not_those_around_or_within_it() {
    let (endless, finite) = (("%column", "%zero"), ("%five", "%one"));
    for loops in [[endless, finite], [finite, endless]] {
        let (line, message) = draw(&nest(&loops), 2).unwrap_err();
        assert!(line.contains("%column") && message.ends_with("at pixel (1, 0)"), "{line}: {message}");
    }
}

#[test]
fn a_huge_array_is_refused() {
    let line = "%huge = memref.alloca() : !memref<500000000,arith.f32,local>";
    let (at, message) = draw(line, 2).unwrap_err();
    assert!(at == line && message.contains("may take 1048576"), "{message}");
}

#[test]
fn a_vertex_fault_names_the_vertex_and_only_indexed_vertices_run() {
    let divide = "%id = gpu.vertex_index() : !u32\n%q = arith.div(%id, %id) : !u32";
    let stages = Stages::new(&pair(&format!("{PLAIN_VERTEX}\n{divide}"), PLAIN_FRAGMENT));
    let draw = |indices| stages.try_draw(&scene([4, 4], &[&(cover(0.5, UV) + indices)]), Path::new(""));
    assert_eq!(pixel(&draw("indices = [1, 2, 3]").unwrap(), 3, 3)[3], 255);
    assert_eq!(only_diagnostic(draw("").unwrap_err()).message, "division by zero, at vertex 0 of instance 0");
}

fn preview(stages: &Stages, scene: Option<&Scene>, time_limit: Duration, cancel: bool) -> Result<Picture, Error> {
    let (fragment, scene) = (&stages.programs[1], scene.map(|scene| (scene, stages.programs.as_slice())));
    Preview { fragment, scene, size: [200, 200], time_limit, cancel: &AtomicBool::new(cancel) }.draw()
}

#[test]
fn a_preview_gives_up_when_cancelled_or_late() {
    let million = "%million = arith.constant() properties(1000000:i64) : !i32\n";
    let slow = Stages::new(&pair(
        PLAIN_VERTEX,
        &format!("{START}\n{million}{}", nest(&[("%million", "%one"), ("%five", "%one")])),
    ));
    assert!(matches!(preview(&slow, None, Duration::from_millis(50), false), Err(Error::TimedOut)));
    assert!(matches!(preview(&slow, None, Duration::MAX, true), Err(Error::Cancelled)));
}

#[test]
fn a_preview_refuses_a_stage_that_would_take_long_to_compile() {
    let powers: String = (0..2000).map(|n| format!("%p{n} = arith.pow(%x, %y) : !f32\n")).collect();
    let stages = Stages::new(&pair(PLAIN_VERTEX, &format!("{START}\n{powers}")));
    let refusal = only_diagnostic(preview(&stages, None, Duration::MAX, false).unwrap_err());
    assert!(refusal.message.ends_with("a preview takes 100000"), "{refusal:?}");
}

#[test]
fn a_preview_uses_a_scene_only_if_it_draws_with_the_stage() {
    let stages = Stages::new(&pair(PLAIN_VERTEX, PLAIN_FRAGMENT));
    let text = scene([800, 400], &[&cover(0.5, [[0.0, 1.0, 0.0, 1.0]; 4])]);
    for (text, size, corner) in
        [(text.clone(), [200, 100], [0, 255, 0, 255]), (text.replace("'f'", "'g'"), [200, 200], [1, 1, 255, 255])]
    {
        let scene = Scene::parse(text.as_bytes(), Path::new("")).unwrap();
        let picture = preview(&stages, Some(&scene), Duration::MAX, false).unwrap();
        let image = Image::from_png(std::io::Cursor::new(picture.png)).unwrap();
        assert_eq!(([image.width, image.height], pixel(&image, 0, 0)), (size, corner));
    }
}
