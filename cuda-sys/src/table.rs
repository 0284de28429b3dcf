//! Function tables. A table is a plain value, filled from a shared library or from a closure, and a
//! missing export is an error when it is filled rather than a panic when it is called.

use std::ffi::{CStr, OsStr, c_void};
use std::ptr;

/// Why a function table could not be filled.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    /// There is no library of that name.
    #[error("cannot find {name}: {reason}")]
    NotFound {
        /// The name or path that was tried.
        name: String,
        /// What the system's loader said.
        reason: String,
    },
    /// The library is there, but it or something that it needs cannot be loaded.
    #[error("cannot load {name}: {reason}")]
    Broken {
        /// The name or path that was tried.
        name: String,
        /// What the system's loader said.
        reason: String,
    },
    /// The library lacks a required export.
    #[error("the library does not export {0}")]
    MissingSymbol(&'static str),
}

/// Names the function pointer inside one of bindgen's nullable `PFN_*` types.
pub trait Nullable {
    /// The pointer, known not to be null.
    type NonNull;
}

impl<F> Nullable for Option<F> {
    type NonNull = F;
}

/// Opens a shared library for the rest of the process, and returns a function that looks up its
/// exports, giving null for one that is missing.
///
/// It is never closed: NVIDIA's libraries start threads and register exit handlers.
///
/// # Errors
///
/// [`LoadError::NotFound`] if there is no such library, or [`LoadError::Broken`] if it or a library that it needs
/// cannot be loaded.
///
/// # Safety
///
/// The library's initialisers run, and must be sound.
pub unsafe fn open_library(
    name: &OsStr,
) -> Result<impl Fn(&CStr) -> *const c_void + Send + Sync + use<>, LoadError> {
    // SAFETY: the caller vouches for the initialisers.
    let library = unsafe { libloading::Library::new(name) }.map_err(|error| {
        let cause = std::error::Error::source(&error).unwrap_or(&error);
        let (name, reason) = (name.display().to_string(), cause.to_string());
        match is_absence(&name, &reason) {
            true => LoadError::NotFound { name, reason },
            false => LoadError::Broken { name, reason },
        }
    })?;
    let library = std::mem::ManuallyDrop::new(library);
    Ok(move |symbol: &CStr| {
        // SAFETY: the export is taken only as an address.
        unsafe { library.get::<*const c_void>(symbol) }.map_or(ptr::null(), |address| *address)
    })
}

/// Whether the loader's `reason` says that the library `name` does not exist. Loaders say this only in words. Unix's
/// names the file that is missing, which may instead be one that the library needs.
fn is_absence(name: &str, reason: &str) -> bool {
    if cfg!(windows) {
        return reason.ends_with("(os error 126)");
    }
    reason.contains(name) && reason.to_lowercase().contains("no such file")
}

/// Defines a table of exact export names, each typed by a nullable function pointer.
#[doc(hidden)]
#[macro_export]
macro_rules! function_table {
    (
        $(#[$meta:meta])*
        pub struct $table:ident;
        required { $($(#[$required_meta:meta])* $required:ident: $required_type:ty,)* }
        optional { $($(#[$optional_meta:meta])* $optional:ident: $optional_type:ty,)* }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug)]
        #[allow(non_snake_case)]
        #[non_exhaustive]
        pub struct $table {
            $(
                #[doc = concat!("The export `", stringify!($required), "`.")]
                $(#[$required_meta])*
                pub $required: <$required_type as $crate::Nullable>::NonNull,
            )*
            $(
                #[doc = concat!("The export `", stringify!($optional), "`, if there is one.")]
                $(#[$optional_meta])*
                pub $optional: $optional_type,
            )*
        }

        #[allow(deprecated)]
        impl $table {
            /// The exports that may be missing.
            pub const OPTIONAL: &[&str] = &[$(stringify!($optional)),*];

            /// Fills the table from the shared library `name`, which then stays loaded.
            ///
            /// # Errors
            ///
            /// `LoadError::NotFound` or `LoadError::Broken` if the library cannot be loaded, and
            /// `LoadError::MissingSymbol` if it lacks a required export.
            ///
            /// # Safety
            ///
            /// The library must be the one that this table describes.
            pub unsafe fn open(
                name: impl AsRef<::std::ffi::OsStr>,
            ) -> Result<Self, $crate::LoadError> {
                // SAFETY: the caller vouches for the library, and so for its exports' types.
                unsafe { Self::from_fn($crate::open_library(name.as_ref())?) }
            }

            /// Fills the table with the addresses that `resolve` gives for each export's name.
            ///
            /// # Errors
            ///
            /// `LoadError::MissingSymbol` if `resolve` gives null for a required export.
            ///
            /// # Safety
            ///
            /// Each address must be null, or a function of that export's signature which stays
            /// valid while the table is used.
            pub unsafe fn from_fn(
                mut resolve: impl FnMut(&::core::ffi::CStr) -> *const ::core::ffi::c_void,
            ) -> Result<Self, $crate::LoadError> {
                // SAFETY: by this function's contract.
                unsafe { Self::fill(&mut resolve) }
            }

            /// The body of [`Self::from_fn`], with the same contract. It is long, so it is not generic and is compiled
            /// once.
            unsafe fn fill(
                mut resolve: &mut dyn FnMut(&::core::ffi::CStr) -> *const ::core::ffi::c_void,
            ) -> Result<Self, $crate::LoadError> {
                use ::core::{ffi::{CStr, c_void}, mem::transmute};
                let mut find = |name: &str| {
                    CStr::from_bytes_with_nul(name.as_bytes()).map_or(::core::ptr::null(), &mut resolve)
                };
                // SAFETY: a nullable function pointer is an address, with null for `None`, and the
                // caller vouches for the signatures.
                unsafe {
                    Ok(Self {
                        $($required: transmute::<*const c_void, $required_type>(
                            find(concat!(stringify!($required), "\0")),
                        )
                        .ok_or($crate::LoadError::MissingSymbol(stringify!($required)))?,)*
                        $($optional: transmute::<*const c_void, $optional_type>(
                            find(concat!(stringify!($optional), "\0")),
                        ),)*
                    })
                }
            }
        }
    };
}

/// Defines a generated table: a [`function_table!`] that also has a method for each export, and their versions.
#[doc(hidden)]
#[macro_export]
macro_rules! api {
    (
        $(#[$meta:meta])*
        pub struct $table:ident;
        absent = $absent:expr;
        required { $(
            $(#[$required_meta:meta])*
            $required:ident($($required_name:ident: $required_type:ty),*) -> $required_output:ty,
            since $required_since:literal;
        )* }
        optional { $(
            $(#[$optional_meta:meta])*
            $optional:ident($($optional_name:ident: $optional_type:ty),*) -> $optional_output:ty,
            since $optional_since:literal;
        )* }
    ) => {
        $crate::function_table! {
            $(#[$meta])*
            pub struct $table;
            required { $(
                $(#[$required_meta])*
                $required: Option<unsafe extern "C" fn($($required_type),*) -> $required_output>,
            )* }
            optional { $(
                $(#[$optional_meta])*
                $optional: Option<unsafe extern "C" fn($($optional_type),*) -> $optional_output>,
            )* }
        }

        /// Each method calls the export of its name.
        ///
        /// # Safety
        ///
        /// The caller keeps the contract that NVIDIA's documentation gives that function.
        #[allow(deprecated)]
        impl $table {
            /// Every export, with a `CUDA_VERSION` from which the library has it.
            pub const VERSIONS: &[(&str, u32)] = &[
                $((stringify!($required), $required_since),)*
                $((stringify!($optional), $optional_since),)*
            ];

            $(
                $(#[$required_meta])*
                #[inline]
                pub unsafe fn $required(&self, $($required_name: $required_type),*) -> $required_output {
                    // SAFETY: the caller keeps the function's contract.
                    unsafe { (self.$required)($($required_name),*) }
                }
            )*
            $(
                $(#[$optional_meta])*
                #[doc = concat!("Returns `", stringify!($absent), "` if the library lacks it.")]
                #[inline]
                pub unsafe fn $optional(&self, $($optional_name: $optional_type),*) -> $optional_output {
                    match self.$optional {
                        // SAFETY: the caller keeps the function's contract.
                        Some(function) => unsafe { function($($optional_name),*) },
                        None => $absent,
                    }
                }
            )*
        }
    };
}
