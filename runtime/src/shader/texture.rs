//! Textures, in the form that sampling code reads.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Image;

/// By key: the binding, plus 65536 times the group.
pub(super) type Textures = BTreeMap<u32, Arc<Texture>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Filter {
    Nearest,
    Linear,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Address {
    Clamp,
    Repeat,
}

#[derive(Debug)]
pub(super) struct Texture {
    pub(super) width: u32,
    pub(super) height: u32,
    pub(super) filter: Filter,
    pub(super) address: Address,
    /// With a border of one texel that follows the address mode, so that the texels to filter are always neighbours.
    texels: Vec<[u8; 4]>,
}

impl Texture {
    pub(super) fn new(image: &Image, filter: Filter, address: Address) -> Texture {
        let bordered = |size: u32| {
            let last = size as usize - 1;
            let [before, after] = if address == Address::Repeat { [last, 0] } else { [0, last] };
            [before].into_iter().chain(0..=last).chain([after])
        };
        let row = |y: usize| bordered(image.width).map(move |x| image.pixels[y * image.width as usize + x]);
        let texels = bordered(image.height).flat_map(row).collect();
        Texture { width: image.width, height: image.height, filter, address, texels }
    }

    pub(super) fn checkerboard() -> Texture {
        let shade = |n: usize| if (n + n / 8).is_multiple_of(2) { [230, 230, 230, 255] } else { [90, 90, 90, 255] };
        let image = Image { width: 8, height: 8, pixels: (0..64).map(shade).collect() };
        Texture::new(&image, Filter::Nearest, Address::Repeat)
    }

    pub(super) fn texels(&self) -> &[[u8; 4]] {
        &self.texels
    }

    pub(super) fn row_texels(&self) -> usize {
        self.width as usize + 2
    }
}
