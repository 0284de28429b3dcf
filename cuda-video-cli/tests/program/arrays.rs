//! Tensors as NumPy arrays, read back by `npyz`.

use npyz::NpyFile;

use crate::support::{Folder, y4m};

#[test]
fn an_array_holds_every_frame_of_a_pipe() {
    let (folder, frames) = (Folder::new(), (0..9).map(|i| [25 * i; 6]).collect::<Vec<_>>());
    let clip = y4m("W3 H2 Cmono", &frames.iter().map(|it| &it[..]).collect::<Vec<_>>());
    assert!(folder.pipe("convert - out.npy", &clip).status.success());
    let bytes = folder.read("out.npy");
    let array = NpyFile::new(&bytes[..]).unwrap();
    assert_eq!(array.shape(), [9, 3, 2, 3]);
    for (index, value) in array.into_vec::<f32>().unwrap().into_iter().enumerate() {
        assert!((value * 255.0 - (25 * (index / 18)) as f32).abs() < 1e-3, "{index}");
    }
}

#[test]
fn the_options_choose_the_type_the_layout_and_the_normalisation() {
    let folder = Folder::new();
    folder.write("in.rgb", [255, 0, 128]);
    let convert = |options: &str| {
        folder.succeed(&format!("convert in.rgb out.npy --in-format rgb --in-size 1x1 {options}"));
        NpyFile::new(std::io::Cursor::new(folder.read("out.npy"))).unwrap()
    };
    let array =
        convert("--dtype u8 --layout nhwc --order bgr --size 3x1 --fit contain --pad 1,2,3");
    assert_eq!(array.shape(), [1, 1, 3, 3]);
    assert_eq!(array.into_vec::<u8>().unwrap(), [3, 2, 1, 128, 0, 255, 3, 2, 1]);
    assert_eq!(convert("--dtype f16").dtype().descr(), "'<f2'");
    let values =
        convert("--mean 0.485,0.456,0.406 --std 0.229,0.224,0.225").into_vec::<f32>().unwrap();
    assert!(
        values.iter().zip([2.2489, -2.0357, 0.4265]).all(|(a, b)| (a - b).abs() < 1e-4),
        "{values:?}"
    );
}
