//! Runs the program in a scratch folder.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};
use std::{env, fs, thread};

use tempfile::TempDir;

pub(crate) fn on_real_gpu() -> bool {
    env::var("CUDA_VIDEO_TEST_DEVICE").is_ok_and(|device| device == "gpu")
}

/// A bundle has been moved from where it was built, so its script says where the program is.
pub(crate) fn program() -> PathBuf {
    env::var_os("CUDA_VIDEO_PROGRAM").map_or(env!("CARGO_BIN_EXE_cuda-video").into(), PathBuf::from)
}

pub(crate) struct Folder {
    folder: TempDir,
    device: &'static str,
}

impl Folder {
    /// For runs on the device under test.
    pub(crate) fn new() -> Self {
        Self { device: if on_real_gpu() { "0" } else { "emulator" }, ..Self::for_files() }
    }

    /// For tests of file handling alone, which a GPU would only slow with its start.
    pub(crate) fn for_files() -> Self {
        Self { folder: TempDir::new().unwrap(), device: "emulator" }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// Hidden files too, sorted.
    pub(crate) fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(self.folder.path()).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub(crate) fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(program());
        command
            .current_dir(self.folder.path())
            .args(arguments.split(' '))
            .args(["--device", self.device]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub(crate) fn pipe(&self, arguments: &str, input: &[u8]) -> Output {
        let mut child = self.command(arguments).spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input));
            child.wait_with_output().unwrap()
        })
    }

    /// Returns the messages.
    #[track_caller]
    pub(crate) fn succeed(&self, arguments: &str) -> String {
        let output = self.pipe(arguments, &[]);
        let messages = String::from_utf8(output.stderr).unwrap();
        assert!(
            output.status.success() && !messages.contains("cuda-emu:"),
            "{arguments}: {messages}"
        );
        messages
    }

    /// Fails unless the program fails, says `why`, and leaves the folder as it was.
    #[track_caller]
    pub(crate) fn refuse(&self, arguments: &str, why: &str) {
        self.refuse_command(self.command(arguments), why);
    }

    #[track_caller]
    pub(crate) fn refuse_command(&self, mut command: Command, why: &str) {
        let contents = || {
            let regular = |name: &str| self.path(name).is_file().then(|| self.read(name));
            self.names().into_iter().map(|name| (regular(&name), name)).collect::<Vec<_>>()
        };
        let (before, output) = (contents(), command.output().unwrap());
        let messages = String::from_utf8_lossy(&output.stderr);
        assert!(
            matches!(output.status.code(), Some(1 | 2)) && messages.contains(why),
            "{command:?}: {messages}"
        );
        assert!(contents() == before, "{command:?} left {:?}", self.names());
    }
}

pub(crate) fn y4m(tags: &str, frames: &[&[u8]]) -> Vec<u8> {
    let frames = frames.iter().flat_map(|frame| [b"FRAME\n", *frame].concat());
    format!("YUV4MPEG2 {tags}\n").bytes().chain(frames).collect()
}

pub(crate) fn first_line(bytes: &[u8]) -> &str {
    std::str::from_utf8(bytes.split(|&byte| byte == b'\n').next().unwrap()).unwrap()
}

/// A flat I420 frame with even sides.
pub(crate) fn flat_i420(pixels: usize, [y, u, v]: [u8; 3]) -> Vec<u8> {
    [vec![y; pixels], vec![u; pixels / 4], vec![v; pixels / 4]].concat()
}

pub(crate) fn decode_png(bytes: &[u8]) -> (png::Info<'static>, Vec<u8>) {
    let mut reader = png::Decoder::new(std::io::Cursor::new(bytes)).read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    reader.next_frame(&mut pixels).unwrap();
    (reader.info().clone(), pixels)
}
