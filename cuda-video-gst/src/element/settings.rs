//! The element's properties.

use cuda_video::{Flip, Rotation};
use gst::glib;
use gst::glib::translate::{IntoGlib, from_glib};
use gst::prelude::*;
use gst_video::VideoOrientationMethod as Direction;

#[derive(Clone, Copy, Default, glib::Enum)]
#[enum_type(name = "GstCudaVideoFilter")]
pub(super) enum Filter {
    Nearest,
    #[default]
    Bilinear,
    Bicubic,
    Lanczos,
    Area,
}

impl From<Filter> for cuda_video::Filter {
    fn from(filter: Filter) -> Self {
        match filter {
            Filter::Nearest => Self::Nearest,
            Filter::Bilinear => Self::Bilinear,
            Filter::Bicubic => Self::Bicubic,
            Filter::Lanczos => Self::Lanczos,
            Filter::Area => Self::Area,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Settings {
    pub(super) device: Option<u32>,
    pub(super) filter: Filter,
    pub(super) add_borders: bool,
    direction: Direction,
    /// The orientation in the stream's tags, which `video-direction=auto` follows.
    tagged: Direction,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            device: None,
            filter: Filter::default(),
            add_borders: true,
            direction: Direction::Identity,
            tagged: Direction::Identity,
        }
    }
}

impl Settings {
    pub(super) fn properties() -> Vec<glib::ParamSpec> {
        vec![
            glib::ParamSpecInt::builder("cuda-device-id")
                .blurb("The GPU's number, or -1 for the pipeline's")
                .minimum(-1)
                .default_value(-1)
                .mutable_ready()
                .build(),
            glib::ParamSpecEnum::builder::<Filter>("filter")
                .blurb("How samples are weighted when they are resampled")
                .mutable_playing()
                .build(),
            glib::ParamSpecBoolean::builder("add-borders")
                .blurb("Whether black bars keep the picture's shape")
                .default_value(true)
                .mutable_playing()
                .build(),
            glib::ParamSpecEnum::builder_with_default("video-direction", Direction::Identity)
                .blurb("How the picture is turned or mirrored")
                .mutable_playing()
                .build(),
        ]
    }

    /// Sets a property. GLib has checked the name and the value's type.
    pub(super) fn set(&mut self, name: &str, value: &glib::Value) {
        match name {
            "cuda-device-id" => self.device = value.get::<i32>().unwrap_or(-1).try_into().ok(),
            "filter" => self.filter = value.get().unwrap_or(self.filter),
            "add-borders" => self.add_borders = value.get().unwrap_or(self.add_borders),
            _ => self.direction = value.get().unwrap_or(self.direction),
        }
    }

    pub(super) fn get(&self, name: &str) -> glib::Value {
        match name {
            "cuda-device-id" => self.device.map_or(-1, u32::cast_signed).to_value(),
            "filter" => self.filter.to_value(),
            "add-borders" => self.add_borders.to_value(),
            _ => self.direction.to_value(),
        }
    }

    /// Takes the stream's orientation from its tags, if they have one.
    pub(super) fn follow(&mut self, tags: &gst::TagListRef) {
        let mut direction = self.tagged.into_glib();
        // SAFETY: the call only reads the tags, and writes one of the enum's values.
        self.tagged = unsafe {
            gst_video::ffi::gst_video_orientation_from_tag(tags.as_mut_ptr(), &mut direction);
            from_glib(direction)
        };
    }

    pub(super) fn forget_tags(&mut self) {
        self.tagged = Direction::Identity;
    }

    pub(super) fn orientation(&self) -> (Rotation, Option<Flip>) {
        match if self.direction == Direction::Auto { self.tagged } else { self.direction } {
            Direction::_90r => (Rotation::Quarter, None),
            Direction::_180 => (Rotation::Half, None),
            Direction::_90l => (Rotation::ThreeQuarters, None),
            Direction::Horiz => (Rotation::None, Some(Flip::Horizontal)),
            Direction::Vert => (Rotation::None, Some(Flip::Vertical)),
            Direction::UlLr => (Rotation::Quarter, Some(Flip::Horizontal)),
            Direction::UrLl => (Rotation::Quarter, Some(Flip::Vertical)),
            _ => (Rotation::None, None),
        }
    }

    pub(super) fn is_on_its_side(&self) -> bool {
        self.orientation().0.swaps_sides()
    }
}
