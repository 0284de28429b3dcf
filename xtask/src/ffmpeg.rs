//! Builds a small set of FFmpeg's libraries, under the LGPL alone, from sources that are pinned by hash.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use xshell::{Cmd, Shell, cmd};

struct Source {
    name: &'static str,
    version: &'static str,
    /// Of the makers' own archive, which Debian also keeps.
    sha256: &'static str,
    /// The makers' folder of releases.
    home: &'static str,
    licences: &'static [&'static str],
}

const FFMPEG: Source = Source {
    name: "ffmpeg",
    version: "7.1.5",
    sha256: "de668509caf9e35e3cd162473441fdb29538c6d96ed080292b3cf9e6fc5d558f",
    home: "https://ffmpeg.org/releases",
    licences: &["LICENSE.md", "COPYING.LGPLv2.1"],
};

const DAV1D: Source = Source {
    name: "dav1d",
    version: "1.5.1",
    sha256: "401813f1f89fa8fd4295805aa5284d9aed9bc7fc1fdbe554af4292f64cbabe21",
    home: "https://downloads.videolan.org/pub/videolan/dav1d/1.5.1",
    licences: &["COPYING"],
};

/// The only protocols are those of live streams, so these libraries cannot open a file at all.
const OPTIONS: &[&str] = &[
    "--disable-everything",
    "--disable-autodetect",
    "--disable-programs",
    "--disable-doc",
    "--disable-debug",
    "--disable-avdevice",
    "--disable-avfilter",
    "--disable-swresample",
    "--disable-static",
    "--enable-shared",
    "--enable-zlib",
    "--enable-libdav1d",
    "--enable-demuxer=asf,av1,avi,dnxhd,dv,flv,gif,h261,h263,h264,hevc,ivf,m4v,matroska,mjpeg,mov,\
     mpegps,mpegts,mpegvideo,mpjpeg,mxf,nut,obu,ogg,rm,rtsp,vc1,vc1t,wtv",
    "--enable-decoder=cfhd,cinepak,dnxhd,dvvideo,ffv1,ffvhuff,flv,gif,h261,h263,h264,hevc,huffyuv,\
     jpeg2000,libdav1d,mjpeg,mjpegb,mpeg1video,mpeg2video,mpeg4,msmpeg4v2,msmpeg4v3,msvideo1,png,prores,\
     qtrle,rawvideo,rv10,rv20,rv30,rv40,svq1,svq3,theora,utvideo,v210,vc1,vp6,vp6f,vp8,vp9,wmv1,wmv2,wmv3",
    "--enable-parser=av1,dnxhd,gif,h261,h263,h264,hevc,mjpeg,mpeg4video,mpegvideo,vc1,vp3,vp8,vp9",
    "--enable-protocol=http,rtp,tcp,udp",
    "--enable-bsf=extract_extradata,mpeg4_unpack_bframes",
];

/// The libraries, built.
pub(crate) struct Ffmpeg(PathBuf);

/// Builds them in `target/ffmpeg/`, unless they are there with these options.
pub(crate) fn build(sh: &Shell) -> Result<Ffmpeg> {
    let prefix = sh.current_dir().join("target/ffmpeg");
    let (notice, notice_file) = (notice(), prefix.join("licences/README"));
    if sh.read_file(&notice_file).is_ok_and(|built| built == notice) {
        return Ok(Ffmpeg(prefix));
    }
    sh.remove_path(&prefix)?;
    let work = sh.create_dir(prefix.join("work"))?;
    let jobs = format!("-j{}", std::thread::available_parallelism()?);
    {
        let _dir = sh.push_dir(DAV1D.unpack(sh, &work, &prefix)?);
        cmd!(sh, "meson setup build --prefix={work} --libdir=lib --buildtype=release")
            .args(["--default-library=static", "-Denable_tools=false", "-Denable_tests=false"])
            .ignore_stdout()
            .run()?;
        cmd!(sh, "ninja -C build install").ignore_stdout().run()?;
    }
    {
        let _dir = sh.push_dir(FFMPEG.unpack(sh, &work, &prefix)?);
        let configure = sh.current_dir().join("configure");
        let summary =
            cmd!(sh, "{configure} --prefix={prefix} --pkg-config-flags=--static {OPTIONS...}")
                .env("PKG_CONFIG_PATH", work.join("lib/pkgconfig"))
                .read()?;
        ensure!(summary.contains("License: LGPL version 2.1 or later"), "{summary}");
        cmd!(sh, "make --silent {jobs} install-libs install-headers")
            .ignore_stdout()
            .ignore_stderr()
            .run()?;
    }
    sh.remove_path(work)?;
    sh.write_file(notice_file, notice)?;
    Ok(Ffmpeg(prefix))
}

pub(crate) fn run(sh: &Shell) -> Result<()> {
    build(sh).map(|Ffmpeg(prefix)| println!("{}", prefix.display()))
}

impl Ffmpeg {
    /// What `FFMPEG_DIR` takes.
    pub(crate) fn folder(&self) -> &Path {
        &self.0
    }

    /// `cargo build --release` with the `ffmpeg` feature and these libraries.
    pub(crate) fn cargo_build<'a>(&self, sh: &'a Shell) -> Cmd<'a> {
        cmd!(sh, "cargo build --release --locked --features=ffmpeg").env("FFMPEG_DIR", &self.0)
    }

    /// Copies the libraries to `lib` in `folder`, where the program looks, and their licences to `licences`.
    pub(crate) fn install(&self, sh: &Shell, folder: &Path, licences: &Path) -> Result<()> {
        let lib = sh.create_dir(folder.join("lib"))?;
        for file in sh.read_dir(self.0.join("lib"))? {
            // Of each library's three names, the loader asks for the one with only its major version.
            if file
                .file_stem()
                .is_some_and(|stem| Path::new(stem).extension() == Some("so".as_ref()))
            {
                sh.copy_file(file, &lib)?;
            }
        }
        self.copy_licences(sh, licences)
    }

    pub(crate) fn copy_licences(&self, sh: &Shell, folder: &Path) -> Result<()> {
        let licences = sh.create_dir(folder)?;
        for file in sh.read_dir(self.0.join("licences"))? {
            sh.copy_file(file, &licences)?;
        }
        Ok(())
    }
}

impl Source {
    /// The makers' address, and then Debian's.
    fn urls(&self) -> [String; 2] {
        let Self { name, version, home, .. } = self;
        let pool = format!("http://deb.debian.org/debian/pool/main/{}/{name}", &name[..1]);
        [format!("{home}/{name}-{version}.tar.xz"), format!("{pool}/{name}_{version}.orig.tar.xz")]
    }

    /// Downloads it into `work`, keeps its licences under `prefix`, and returns its folder.
    fn unpack(&self, sh: &Shell, work: &Path, prefix: &Path) -> Result<PathBuf> {
        let (archive, folder) = (work.join("source.tar.xz"), sh.create_dir(work.join(self.name))?);
        let fetch = |url: &String| {
            cmd!(
                sh,
                "curl --silent --fail --location --connect-timeout 20 --output {archive} {url}"
            )
            .run()
        };
        let [home, mirror] = self.urls();
        fetch(&home).or_else(|_| fetch(&mirror))?;
        let sum = cmd!(sh, "sha256sum {archive}").read()?;
        ensure!(sum.starts_with(self.sha256), "{} is not the pinned source: {sum}", self.name);
        cmd!(sh, "tar -C {folder} --strip-components=1 -xf {archive}").run()?;
        let licences = sh.create_dir(prefix.join("licences"))?;
        for file in self.licences {
            sh.copy_file(folder.join(file), licences.join(format!("{}-{file}", self.name)))?;
        }
        Ok(folder)
    }
}

/// What the LGPL asks a distributor to say.
fn notice() -> String {
    let sources =
        [FFMPEG, DAV1D].map(|it| format!("    {}\n    SHA-256 {}\n", it.urls()[0], it.sha256));
    format!(
        "The libraries in lib/ are FFmpeg's, under the GNU LGPL 2.1 or later, with dav1d, under the BSD\n\
         2-Clause licence, linked into libavcodec. You may replace them with your own build.\n\n\
         They were built from these sources, unchanged:\n\n{}\nwith these options to FFmpeg's configure:\n\n    {}\n",
        sources.concat(),
        OPTIONS.join("\n    ")
    )
}
