//! NVRTC, NVIDIA's compiler of CUDA C++. The library's own kernels need none; it is loaded when asked for.

use std::ffi::{CStr, CString, c_char, c_int};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, fmt, ptr};

use cuda_sys::{NvrtcApi, nvrtcProgram, nvrtcResult};

use super::{Device, Driver, Version};
use crate::{Error, ErrorKind, Result};

/// The environment variable that names NVRTC's library file, in place of the search.
const EXPLICIT: &str = "CUDA_VIDEO_NVRTC";
const FOLDERS: &[&str] = if cfg!(windows) { &["bin/x64", "bin"] } else { &["lib64", "lib"] };
const FRAME_HEADER: (&str, &str) = ("cuda_video.cuh", include_str!("../../kernels/cuda_video.cuh"));

/// CUDA C++ to be compiled. It can `#include <cuda_video.cuh>`, which defines what a kernel receives
/// for a frame or a tensor.
#[derive(Clone, Copy, Debug, Default)]
pub struct Source<'a> {
    /// The program. Its kernels are `extern "C"`, so that they can be found by name.
    pub code: &'a str,
    /// The name and text of each other file that it includes.
    pub headers: &'a [(&'a str, &'a str)],
    /// NVRTC's options, such as `-DRADIUS=3`.
    pub options: &'a [&'a str],
}

/// Machine code for one generation of GPU.
#[derive(Clone)]
pub struct Cubin(Vec<u8>);

impl Cubin {
    /// Wraps a cubin that was saved earlier, or that `nvcc --cubin` made.
    ///
    /// # Safety
    ///
    /// `bytes` are a whole cubin. The driver is not told their length, and trusts their offsets.
    pub unsafe fn from_bytes(bytes: Vec<u8>) -> Self {
        Self(bytes)
    }

    /// The file's bytes.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

/// NVRTC, NVIDIA's run-time compiler of CUDA C++.
///
/// ```no_run
/// use cuda_video::{Compiler, Context, Module, Source};
///
/// let gpu = Context::primary(0)?;
/// let code = r#"extern "C" __global__ void clear(int* out) { out[threadIdx.x] = 0; }"#;
/// let cubin = Compiler::load()?.compile_cubin(Source { code, ..Source::default() }, gpu.device())?;
/// let kernel = Module::from_cubin(&gpu, &cubin)?.kernel("clear")?;
/// # Ok::<(), cuda_video::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Compiler(NvrtcApi);

impl Compiler {
    /// Loads NVRTC 12 or 13: the file that `CUDA_VIDEO_NVRTC` names, or else one on the loader's path, in `CUDA_PATH`,
    /// in `CUDA_HOME` or in `/usr/local/cuda`.
    ///
    /// # Errors
    ///
    /// [`Unsupported`](crate::ErrorKind::Unsupported) if NVRTC cannot be loaded. The message lists the files that were
    /// tried.
    #[doc(alias = "gst_cuda_nvrtc_load_library")]
    pub fn load() -> Result<Self> {
        static LOADED: OnceLock<Compiler> = OnceLock::new();
        if let Some(compiler) = LOADED.get() {
            return Ok(*compiler);
        }
        let mut failures = String::new();
        for path in candidates() {
            // SAFETY: a library of that name is NVRTC.
            match unsafe { NvrtcApi::open(&path) } {
                Ok(api) => return Ok(*LOADED.get_or_init(|| Self(api).with_builtins_beside(&path))),
                Err(error) => failures += &format!("\n  {error}"),
            }
        }
        Err(Error::unsupported(format!(
            "NVRTC is not installed. Install the CUDA toolkit, or name the library in {EXPLICIT}:{failures}"
        )))
    }

    /// NVRTC asks the loader for its builtins by bare name, which outside the loader's path works
    /// only if they are loaded already. If they cannot be, compiling says so.
    fn with_builtins_beside(self, path: &Path) -> Self {
        let builtins = path.with_file_name(builtins_name(self.version(), env::consts::OS));
        // SAFETY: a library of that name is part of NVRTC.
        let _ = unsafe { cuda_sys::open_library(builtins.as_os_str()) };
        self
    }

    /// The release of CUDA that the compiler comes from.
    pub fn version(&self) -> Version {
        let (mut major, mut minor) = (0, 0);
        // SAFETY: the call only writes its results.
        unsafe { self.0.nvrtcVersion(&mut major, &mut minor) };
        Version { major: major.cast_unsigned(), minor: minor.cast_unsigned() }
    }

    /// Compiles for `device`. Unlike PTX, a cubin loads even if NVRTC is a later minor version than the driver.
    ///
    /// # Errors
    ///
    /// As [`compile_ptx`](Self::compile_ptx). Also [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if NVRTC does
    /// not know the device's architecture, or the options leave it with no machine code.
    #[doc(alias = "gst_cuda_nvrtc_compile_cubin")]
    pub fn compile_cubin(&self, source: Source<'_>, device: &Device) -> Result<Cubin> {
        let program = self.compile(source, &format!("sm_{}", architecture(device)?))?;
        match program.output(self.0.nvrtcGetCUBINSize, self.0.nvrtcGetCUBIN)? {
            bytes if bytes.is_empty() => {
                Err(Error::invalid("the options given leave NVRTC with no machine code"))
            }
            bytes => Ok(Cubin(bytes)),
        }
    }

    /// Compiles for `device` and all later ones. This works even if NVRTC is older than the device.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if the source does not compile, an option is wrong, or
    /// any of the text holds a zero byte. The message holds the compiler's log.
    #[doc(alias = "gst_cuda_nvrtc_compile")]
    pub fn compile_ptx(&self, source: Source<'_>, device: &Device) -> Result<String> {
        let (wanted, mut count) = (architecture(device)?, 0);
        // SAFETY: the list has room for as many as NVRTC says it has.
        let known = unsafe {
            self.check("nvrtcGetNumSupportedArchs", self.0.nvrtcGetNumSupportedArchs(&mut count))?;
            let mut known = vec![0; count as usize];
            self.check(
                "nvrtcGetSupportedArchs",
                self.0.nvrtcGetSupportedArchs(known.as_mut_ptr()),
            )?;
            known
        };
        let nearest = known.into_iter().filter(|&known| known <= wanted).max().unwrap_or(wanted);
        self.compile(source, &format!("compute_{nearest}"))?
            .text(self.0.nvrtcGetPTXSize, self.0.nvrtcGetPTX)
    }

    fn compile(&self, source: Source<'_>, architecture: &str) -> Result<Program<'_>> {
        let target = format!("--gpu-architecture={architecture}");
        let headers = || source.headers.iter().copied().chain([FRAME_HEADER]);
        let code = Strings::new([source.code])?;
        let options = Strings::new(source.options.iter().copied().chain([target.as_str()]))?;
        let (names, texts) =
            (Strings::new(headers().map(|it| it.0))?, Strings::new(headers().map(|it| it.1))?);

        let mut program = Program { compiler: self, raw: ptr::null_mut() };
        // SAFETY: every string ends in a zero and outlives the calls, and the counts are the lists'.
        let status = unsafe {
            let status = self.0.nvrtcCreateProgram(
                &mut program.raw,
                code.pointers[0],
                c"source.cu".as_ptr(),
                names.count(),
                texts.pointers.as_ptr(),
                names.pointers.as_ptr(),
            );
            self.check("nvrtcCreateProgram", status)?;
            self.0.nvrtcCompileProgram(program.raw, options.count(), options.pointers.as_ptr())
        };
        let log = program.text(self.0.nvrtcGetProgramLogSize, self.0.nvrtcGetProgramLog)?;
        self.check("nvrtcCompileProgram", status)
            .map_err(|error| error.with_detail(log.trim_end()))?;
        if !log.is_empty() {
            tracing::warn!(log, "NVRTC has warnings");
        }
        Ok(program)
    }

    fn check(&self, call: &str, status: nvrtcResult) -> Result<()> {
        let kind = match status {
            nvrtcResult::NVRTC_SUCCESS => return Ok(()),
            nvrtcResult::NVRTC_ERROR_OUT_OF_MEMORY => ErrorKind::OutOfMemory,
            nvrtcResult::NVRTC_ERROR_COMPILATION | nvrtcResult::NVRTC_ERROR_INVALID_OPTION => {
                ErrorKind::InvalidArgument
            }
            _ => ErrorKind::Other,
        };
        // SAFETY: NVRTC gives a static string for every code.
        let name = unsafe { CStr::from_ptr(self.0.nvrtcGetErrorString(status)) }.to_string_lossy();
        Err(Error::new(kind, format!("{call} failed: {name}")))
    }
}

fn candidates() -> Vec<PathBuf> {
    if let Some(path) = env::var_os(EXPLICIT) {
        return vec![path.into()];
    }
    let roots = ["CUDA_PATH", "CUDA_HOME"]
        .into_iter()
        .filter_map(env::var_os)
        // An empty or relative root would load code from the working folder.
        .filter(|root| Path::new(root).is_absolute())
        .chain(["/usr/local/cuda".into()]);
    let folders =
        roots.flat_map(|root| FOLDERS.iter().map(move |folder| Path::new(&root).join(folder)));
    let folders = [PathBuf::new()].into_iter().chain(folders.filter(|folder| folder.is_dir()));
    let folders: Vec<_> = folders.collect();
    // A driver loads only what its own major version, or an earlier one, has made.
    let is_old =
        Driver::load().and_then(|driver| driver.version()).is_ok_and(|version| version.major < 13);
    let majors = if is_old { [12, 13] } else { [13, 12] };
    let names = majors.map(|major| library_name(major, env::consts::OS));
    names.iter().flat_map(|name| folders.iter().map(move |folder| folder.join(name))).collect()
}

fn library_name(major: u32, os: &str) -> String {
    match os {
        "windows" => format!("nvrtc64_{major}0_0.dll"),
        _ => format!("libnvrtc.so.{major}"),
    }
}

fn builtins_name(Version { major, minor }: Version, os: &str) -> String {
    match os {
        "windows" => format!("nvrtc-builtins64_{major}{minor}.dll"),
        _ => format!("libnvrtc-builtins.so.{major}.{minor}"),
    }
}

fn architecture(device: &Device) -> Result<c_int> {
    device.compute_capability().map(|Version { major, minor }| (10 * major + minor).cast_signed())
}

struct Strings {
    _owned: Vec<CString>,
    pointers: Vec<*const c_char>,
}

impl Strings {
    fn new<'a>(texts: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let owned: Result<Vec<_>, _> = texts.into_iter().map(CString::new).collect();
        let owned = owned
            .map_err(|_| Error::invalid("the source, a header or an option holds a zero byte"))?;
        Ok(Self { pointers: owned.iter().map(|text| text.as_ptr()).collect(), _owned: owned })
    }

    fn count(&self) -> c_int {
        self.pointers.len().try_into().unwrap_or(c_int::MAX)
    }
}

type Get<T> = unsafe extern "C" fn(nvrtcProgram, *mut T) -> nvrtcResult;

struct Program<'a> {
    compiler: &'a Compiler,
    raw: nvrtcProgram,
}

impl Program<'_> {
    fn output(&self, size: Get<usize>, get: Get<c_char>) -> Result<Vec<u8>> {
        let mut len = 0;
        // SAFETY: the program is alive, and `get` writes as many bytes as its partner `size` reports.
        unsafe {
            self.compiler.check("reading NVRTC's output", size(self.raw, &mut len))?;
            let mut bytes = vec![0u8; len];
            if len > 0 {
                self.compiler
                    .check("reading NVRTC's output", get(self.raw, bytes.as_mut_ptr().cast()))?;
            }
            Ok(bytes)
        }
    }

    fn text(&self, size: Get<usize>, get: Get<c_char>) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.output(size, get)?).trim_end_matches('\0').to_owned())
    }
}

impl Drop for Program<'_> {
    fn drop(&mut self) {
        // SAFETY: this is the program's only owner, and NVRTC refuses a null one.
        unsafe { self.compiler.0.nvrtcDestroyProgram(&mut self.raw) };
    }
}

impl fmt::Debug for Compiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Compiler(NVRTC {})", self.version())
    }
}

impl fmt::Debug for Cubin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Cubin({} bytes)", self.0.len())
    }
}

/// The expected names are those in NVIDIA's Python wheels.
#[cfg(test)]
#[test]
fn each_system_has_its_own_file_names() {
    let names =
        |major, minor, os| [library_name(major, os), builtins_name(Version { major, minor }, os)];
    assert_eq!(names(13, 0, "windows"), ["nvrtc64_130_0.dll", "nvrtc-builtins64_130.dll"]);
    assert_eq!(names(12, 9, "windows"), ["nvrtc64_120_0.dll", "nvrtc-builtins64_129.dll"]);
    assert_eq!(names(13, 5, "linux"), ["libnvrtc.so.13", "libnvrtc-builtins.so.13.5"]);
}
