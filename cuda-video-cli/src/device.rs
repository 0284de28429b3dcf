//! The `--device` option.

use std::str::FromStr;
use std::sync::OnceLock;

use anyhow::Result;
use cuda_video::emulator::Emulator;
use cuda_video::{Context, Device, Driver, ErrorKind};

#[derive(Clone, Copy)]
pub(crate) enum DeviceChoice {
    Auto,
    Emulator,
    Gpu(u32),
}

pub(crate) struct Chosen {
    pub(crate) device: Device,
    pub(crate) emulated: bool,
    context: OnceLock<cuda_video::Result<Context>>,
}

impl Chosen {
    /// The device's primary context. It is never dropped, as the system frees everything faster when the program ends.
    pub(crate) fn context(&self) -> Result<&Context> {
        Ok(self
            .context
            .get_or_init(|| self.device.primary_context())
            .as_ref()
            .map_err(Clone::clone)?)
    }
}

impl DeviceChoice {
    /// Opens the device. Later calls give the same one, as each emulator is a GPU of its own.
    pub(crate) fn open(self) -> Result<&'static Chosen> {
        static CHOSEN: OnceLock<cuda_video::Result<Chosen>> = OnceLock::new();
        Ok(CHOSEN.get_or_init(|| self.choose()).as_ref().map_err(Clone::clone)?)
    }

    fn choose(self) -> cuda_video::Result<Chosen> {
        let (driver, ordinal, emulated) = match self {
            Self::Gpu(ordinal) => (Driver::load()?, ordinal, false),
            Self::Emulator => (Driver::emulated(&Emulator::new())?, 0, true),
            Self::Auto => match Driver::load() {
                Err(error) if error.kind() == ErrorKind::NoDriver => {
                    note!(
                        "NVIDIA's driver is not installed, so the emulator does the work, slowly, on the CPU"
                    );
                    return Self::Emulator.choose();
                }
                driver => (driver?, 0, false),
            },
        };
        Ok(Chosen { device: driver.device(ordinal)?, emulated, context: OnceLock::new() })
    }
}

impl FromStr for DeviceChoice {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "auto" => Ok(Self::Auto),
            "emulator" => Ok(Self::Emulator),
            _ => text
                .parse()
                .map(Self::Gpu)
                .map_err(|_| "expected `auto`, `emulator` or a GPU's number"),
        }
    }
}
