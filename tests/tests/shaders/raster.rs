//! The rasterizer's rules.

use choir_runtime::shader::{Image, Renderer};
use choir_tests::scratch_file;
use fastrand::Rng;

use crate::support::{PLAIN_FRAGMENT, PLAIN_VERTEX, Stages, UV, cover, pair, pixel, scene};

fn plain() -> Stages {
    Stages::new(&pair(PLAIN_VERTEX, PLAIN_FRAGMENT))
}

/// Triangles that each add 1 to every channel.
fn counting(positions: &[[f32; 4]]) -> String {
    let ones = vec![[1.0f32 / 255.0; 4]; positions.len()];
    format!("attributes.0 = {positions:?}\nattributes.1 = {ones:?}\nblend = 'additive'\n")
}

/// The red channel, a digit a pixel and a space between rows.
fn counts(image: &Image) -> String {
    let rows = image.pixels.chunks(image.width as usize);
    rows.map(|row| row.iter().map(|pixel| pixel[0].to_string()).collect::<String>()).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_center_on_an_edge_belongs_to_the_top_or_left_one() {
    let stages = plain();
    let covered = |corners: [[f32; 2]; 3]| {
        counts(&stages.draw([4, 4], &[&counting(&corners.map(|[x, y]| [x / 2.0 - 1.0, y / 2.0 - 1.0, 0.5, 1.0]))]))
    };
    assert_eq!(covered([[0.5, 0.5], [3.5, 0.5], [0.5, 3.5]]), "1110 1100 1000 0000");
    assert_eq!(covered([[0.5, 0.5], [0.5, 3.5], [3.5, 0.5]]), "1110 1100 1000 0000");
    assert_eq!(covered([[3.5, 3.5], [3.5, 0.5], [0.5, 3.5]]), "0000 0010 0110 0000");
    let left_edge_at = |x: f32| covered([[x, 0.0], [8.0, 0.0], [x, 8.0]]);
    assert_eq!(left_edge_at(0.5 + 0.4 / 256.0), "1111 1111 1111 1111");
    assert_eq!(left_edge_at(0.5 + 0.6 / 256.0), "0111 0111 0111 0111");
}

#[test]
fn a_mesh_covers_each_pixel_once_even_where_it_is_clipped() {
    let (stages, mut rng) = (plain(), Rng::with_seed(3));
    for (cells, reach, size) in [(3, 40.0, [37, 51]), (6, 6.0, [64, 33]), (100, 1.1, [45, 45])] {
        let points = (0..(cells + 1) * (cells + 1)).map(|n| {
            let [x, y] =
                [n % (cells + 1), n / (cells + 1)].map(|k| (2.0 * k as f32 + 0.6 * rng.f32()) / cells as f32 - 1.0);
            let w = 0.5 + 4.0 * rng.f32();
            [x * reach * w, y * reach * w, 0.5 * w, w]
        });
        let firsts = (0..cells * cells).map(|cell| cell + cell / cells);
        let indices: Vec<_> =
            firsts.flat_map(|n| [n, n + 1, n + cells + 1, n + 1, n + cells + 1, n + cells + 2]).collect();
        let image = stages.draw(size, &[&format!("{}indices = {indices:?}", counting(&points.collect::<Vec<_>>()))]);
        assert!(image.pixels.iter().all(|pixel| *pixel == [1; 4]), "{}", counts(&image));
    }
}

#[test]
fn what_is_outside_the_depth_range_or_not_finite_is_cut() {
    let stages = plain();
    let sloped = [[-1.0, -1.0, -0.5, 1.0], [1.0, -1.0, 1.5, 1.0], [-1.0, 1.0, -0.5, 1.0], [1.0, 1.0, 1.5, 1.0]];
    assert_eq!(counts(&stages.draw([8, 1], &[&(counting(&sloped) + "topology = 'strip'")])), "00111100");
    for odd in ["nan, 1, 0.5, 1", "inf, 1, 0.5, 1", "0, 0, 0, 0", "1, -1, 0.5, 1"] {
        let draw =
            format!("attributes.0 = [[-1, -1, 0.5, 1], [1, -1, 0.5, 1], [{odd}]]\nattributes.1 = [[1], [1], [1]]");
        assert_eq!(counts(&stages.draw([2, 2], &[&draw])), "00 00", "{odd}");
    }
}

#[test]
fn a_floor_that_passes_behind_the_camera_is_interpolated_with_perspective() {
    // The floor lies at y = 1, from z = -5 to 11, and red is z / 11.
    let corners: [[f32; 2]; 4] = [[-50.0, -5.0], [50.0, -5.0], [-50.0, 11.0], [50.0, 11.0]];
    let (positions, reds) = (corners.map(|[x, z]| [x, 1.0, z - 0.5, z]), corners.map(|[_, z]| [z / 11.0]));
    let image = plain()
        .draw([16, 64], &[&format!("attributes.0 = {positions:?}\nattributes.1 = {reds:?}\ntopology = 'strip'")]);
    for y in 0..64 {
        let z = 1.0 / ((f64::from(y) + 0.5) / 32.0 - 1.0);
        let expected = if (0.5..11.0).contains(&z) { [(255.0 * z / 11.0).round() as u8, 0, 0, 255] } else { [0; 4] };
        assert_eq!([pixel(&image, 0, y), pixel(&image, 15, y)], [expected; 2], "row {y}");
    }
}

#[test]
fn flat_values_facing_strips_and_instances() {
    let vertex = "
        %x, %y, %z, %w = gpu.stage_input() {location = 0:i64} : !f32, !f32, !f32, !f32
        %given = gpu.stage_input() {location = 1:i64} : !i32
        %vertex = gpu.vertex_index() : !u32
        %instance = gpu.instance_index() : !u32
        %shift = arith.cast(%instance) : !f32
        %moved = arith.add(%y, %shift) : !f32
        %number = arith.cast(%given) : !u32
        gpu.position(%x, %moved, %z, %w)
        gpu.stage_output(%vertex, %instance, %number) {location = 9:i64}";
    let mut fragment = "
        %0, %1, %2 = gpu.stage_input() {location = 9:i64} : !u32, !u32, !u32
        %3 = gpu.front_facing() : !bool
        %full = arith.constant() properties(255:f64) : !f32\n"
        .to_owned();
    fragment
        .extend((0..4).map(|n| format!("%f{n} = arith.cast(%{n}) : !f32\n%c{n} = arith.div(%f{n}, %full) : !f32\n")));
    let stages = Stages::new(&pair(vertex, &(fragment + "gpu.stage_output(%c0, %c1, %c2, %c3) {location = 0:i64}")));
    let quad =
        "attributes.0 = [[-1, -1], [1, -1], [-1, 0], [1, 0]]\nattributes.1 = [[10], [11], [12], [13]]\ninstances = 2\n";
    let corners = |rest: &str| {
        let image = stages.draw([8, 8], &[&format!("{quad}{rest}")]);
        [(0, 0), (7, 3), (0, 4), (7, 7)].map(|(x, y)| pixel(&image, x, y))
    };
    assert_eq!(corners("topology = 'strip'"), [[0, 0, 10, 0], [1, 0, 11, 0], [0, 1, 10, 0], [1, 1, 11, 0]]);
    assert_eq!(corners("indices = [2, 1, 0, 3, 2, 1]"), [[2, 0, 12, 1], [3, 0, 13, 0], [2, 1, 12, 1], [3, 1, 13, 0]]);
}

#[test]
fn frag_coord_is_the_center_the_depth_and_one_over_w() {
    let fragment = "
        %x, %y, %z, %w = gpu.frag_coord() : !f32, !f32, !f32, !f32
        %scale = arith.constant() properties(127.5:f64) : !f32
        %r = arith.div(%x, %scale) : !f32
        %g = arith.div(%y, %scale) : !f32
        gpu.stage_output(%r, %g, %z, %w) {location = 0:i64}";
    let image = Stages::new(&pair(PLAIN_VERTEX, fragment))
        .draw([21, 35], &["attributes.0 = [[-5, -5, 2, 5], [15, -5, 2, 5], [-5, 15, 2, 5]]"]);
    let expected = (0..35).flat_map(|y| (0..21).map(move |x| [2 * x + 1, 2 * y + 1, 102, 51]));
    assert_eq!(image.pixels, expected.collect::<Vec<_>>());
}

#[test]
fn depth_tests_compare_the_fragment_with_what_is_stored() {
    let stages = plain();
    for (test, expected) in [
        ("less", [255, 0, 0]),
        ("less_equal", [255, 255, 0]),
        ("equal", [0, 255, 0]),
        ("not_equal", [255, 0, 255]),
        ("greater", [0, 0, 255]),
        ("greater_equal", [0, 255, 255]),
        ("always", [255; 3]),
        ("never", [0; 3]),
    ] {
        let over_half = |depth| {
            let draws = [
                cover(0.5, [[0.0; 4]; 4]) + "depth = 'less'",
                cover(depth, [[1.0; 4]; 4]) + &format!("depth = '{test}'"),
            ];
            pixel(&stages.draw([3, 3], &[&draws[0], &draws[1]]), 2, 2)[0]
        };
        assert_eq!([0.25, 0.5, 0.75].map(over_half), expected, "{test}");
    }
    let untested_then_tested = [cover(0.1, [[0.0; 4]; 4]), cover(0.9, [[1.0; 4]; 4]) + "depth = 'less'"];
    assert_eq!(pixel(&stages.draw([1, 1], &untested_then_tested.each_ref().map(String::as_str)), 0, 0), [255; 4]);
}

#[test]
fn blend_modes_take_the_clamped_colour() {
    let stages = plain();
    for (blend, expected) in [
        ("replace", [255, 77, 0, 64]),
        ("premultiplied", [255, 153, 153, 179]),
        ("straight", [102, 96, 153, 179]),
        ("additive", [255, 179, 204, 217]),
    ] {
        let over = cover(0.5, [[7.0, 0.301, -3.0, 0.25]; 4]) + &format!("blend = '{blend}'");
        assert_eq!(
            pixel(&stages.draw([2, 2], &[&cover(0.5, [[0.2, 0.4, 0.8, 0.6]; 4]), &over]), 1, 1),
            expected,
            "{blend}"
        );
    }
}

pub(crate) const SAMPLING: &str = "
    %u, %v, %0, %1 = gpu.stage_input() {location = 0:i64} : !f32, !f32, !f32, !f32
    %texture = gpu.sampled_texture() {group = 0:i64, binding = 3:i64} : !gpu.sampled_texture
    %r, %g, %b, %a = gpu.sample(%texture, %u, %v) : !f32, !f32, !f32, !f32
    gpu.stage_output(%r, %g, %b, %a) {location = 0:i64}";

#[test]
fn sampling_follows_the_filter_and_the_address_mode() {
    let (stages, mut rng) = (Stages::new(&pair(PLAIN_VERTEX, SAMPLING)), Rng::with_seed(4));
    let texture = Image { width: 5, height: 3, pixels: (0..15).map(|_| rng.u32(..).to_le_bytes()).collect() };
    let (folder, _) = scratch_file("t.png", texture.to_png());
    for (filter, address) in [("nearest", "clamp"), ("nearest", "repeat"), ("linear", "clamp"), ("linear", "repeat")] {
        let draw = |corners| {
            let draw = cover(0.5, corners)
                + &format!("textures.3 = {{ file = 't.png', filter = '{filter}', address = '{address}' }}");
            stages.try_draw(&scene([32, 32], &[&draw.replace("NaN", "nan")]), folder.path()).unwrap()
        };
        let image = draw(UV.map(|corner| corner.map(|c| 4.0 * c - 2.0)));
        // The texels along one axis that a pixel takes, with their weights.
        let taps = |pixel: u32, size: i32| {
            let place =
                ((f64::from(pixel) + 0.5) / 8.0 - 2.0) * f64::from(size) - if filter == "linear" { 0.5 } else { 0.0 };
            let part = if filter == "linear" { place - place.floor() } else { 0.0 };
            let inside = |n: i32| if address == "clamp" { n.clamp(0, size - 1) } else { n.rem_euclid(size) } as u32;
            [(inside(place.floor() as i32), 1.0 - part), (inside(place.floor() as i32 + 1), part)]
        };
        for (x, y, channel) in (0..32 * 32 * 4).map(|n| (n / 4 % 32, n / 128, n as usize % 4)) {
            let row = |(row, down)| {
                taps(x, 5).map(|(column, across)| f64::from(pixel(&texture, column, row)[channel]) * across * down)
            };
            let exact: f64 = taps(y, 3).into_iter().flat_map(row).sum();
            assert!((f64::from(pixel(&image, x, y)[channel]) - exact).abs() < 0.51, "{filter} {address} at {x}, {y}");
        }
        for wild in [f32::NAN, f32::INFINITY, 1e30, -1e30] {
            let sampled = pixel(&draw([[wild; 4]; 4]), 0, 0);
            assert!(filter == "linear" || texture.pixels.contains(&sampled), "{wild}");
        }
    }
    assert_eq!(pixel(&stages.draw([2, 2], &[&cover(0.5, UV)]), 0, 0), [0; 4], "an unbound texture");
}

#[test]
fn without_a_scene_inputs_run_over_the_image_and_textures_are_checkerboards() {
    let draw = |fragment| {
        let mut renderer = Renderer::without_scene(&Stages::new(&pair("", fragment)).programs[1], [16, 16]).unwrap();
        renderer.draw().unwrap();
        [(0, 0), (2, 0), (2, 2), (15, 15)].map(|(x, y)| pixel(&renderer.image(), x, y))
    };
    assert_eq!(draw(PLAIN_FRAGMENT), [[8, 8, 255, 255], [40, 8, 255, 255], [40, 40, 255, 255], [247, 247, 255, 255]]);
    assert_eq!(draw(SAMPLING).map(|pixel| pixel[0]), [230, 90, 230, 230]);
}
