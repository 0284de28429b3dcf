//! Compositions on the emulator, which checks each load and store. The input gives the frames and the layers.

#![no_main]

use cuda_video::emulator::Emulator;
use cuda_video::{
    Context, ConvertOptions, Converter, Driver, ErrorKind, Filter, Fit, Format, Frame, Layer, Rect,
    Rotation, Stream, VideoInfo,
};
use libfuzzer_sys::arbitrary::{Result, Unstructured};

fn frame(gpu: &Context, input: &mut Unstructured<'_>) -> Result<Frame> {
    let (format, width, height) =
        (*input.choose(Format::ALL)?, input.int_in_range(1..=40)?, input.int_in_range(1..=12)?);
    Ok(Frame::new(gpu, VideoInfo::new(format, width, height).unwrap()).unwrap())
}

/// Mostly near the frames, and sometimes at the end of the numbers.
fn rect(input: &mut Unstructured<'_>) -> Result<Rect> {
    let far = |it: u8| if it > 250 { u32::MAX - u32::from(255 - it) } else { u32::from(it % 42) };
    let [x, y, width, height] = input.arbitrary::<[u8; 4]>()?.map(far);
    Ok(Rect { x, y, width, height })
}

fn layer<'a>(source: &'a Frame, input: &mut Unstructured<'_>) -> Result<Layer<'a>> {
    if input.ratio(1, 4)? {
        return Ok(Layer::outline(rect(input)?, input.int_in_range(0..=5)?, input.arbitrary()?));
    }
    let options = ConvertOptions {
        crop: input.arbitrary::<bool>()?.then_some(rect(input)?),
        target: input.arbitrary::<bool>()?.then_some(rect(input)?),
        filter: *input.choose(Filter::ALL)?,
        fit: *input.choose(Fit::ALL)?,
        rotation: *input.choose(Rotation::ALL)?,
        padding: input.arbitrary()?,
        ..Default::default()
    };
    let layer = Layer::new((source, options)).opacity(f32::from(input.arbitrary::<u8>()?) / 254.0);
    Ok(if input.arbitrary()? {
        layer.at(input.arbitrary::<i8>()?.into(), input.arbitrary::<i8>()?.into())
    } else {
        layer
    })
}

fn compose(gpu: &Context, input: &mut Unstructured<'_>) -> Result<()> {
    let (mut canvas, sources) = (frame(gpu, input)?, [frame(gpu, input)?, frame(gpu, input)?]);
    let layers = (0..input.int_in_range(1..=4)?)
        .map(|it| layer(&sources[it % 2], input))
        .collect::<Result<Vec<_>>>()?;
    match Converter::new(gpu).compose(&Stream::new(gpu).unwrap(), layers, &mut canvas) {
        Ok(_) => canvas.synchronize().unwrap(),
        Err(error) => assert!(
            matches!(error.kind(), ErrorKind::InvalidArgument | ErrorKind::Unsupported),
            "{error}"
        ),
    }
    Ok(())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let emulator = Emulator::new();
    let gpu = Driver::emulated(&emulator).unwrap().device(0).unwrap().primary_context().unwrap();
    let _ = compose(&gpu, &mut Unstructured::new(bytes));
    assert_eq!(emulator.violations(), [""; 0]);
});
