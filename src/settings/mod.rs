//! The settings, and their spellings in the environment.

mod devices;

use std::num::NonZeroUsize;
use std::path::PathBuf;

pub use self::devices::{DeviceChoice, DeviceList, MOST_DEVICES};
use crate::backend::cpu::Simd;
use crate::error::{Error, Result};

pub const NAMES: [&str; 16] = [
    "SEALJET_BACKEND",
    "SEALJET_TWIDDLES",
    "SEALJET_FP64",
    "SEALJET_SIMD",
    "SEALJET_THREADS",
    "SEALJET_DEVICE",
    "SEALJET_DEVICE_MEMORY",
    "SEALJET_HOST_CACHE",
    "SEALJET_POINTERS",
    "SEALJET_TRANSPARENCY",
    "SEALJET_REUSE",
    "SEALJET_SECRETS",
    "SEALJET_ENCODING",
    "SEALJET_VERIFY",
    "SEALJET_STATS",
    "SEALJET_NVTX",
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BackendChoice {
    #[default]
    Auto,
    Cuda,
    Cpu,
    Emulated,
    Off,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Pointers {
    #[default]
    Stable,
    Transient,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Report {
    #[default]
    None,
    Table,
    Json(PathBuf),
}

/// What every call consults. `None` leaves the choice to sealjet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Policy {
    pub backend: BackendChoice,
    pub full_twiddles: Option<bool>,
    pub floating: Option<bool>,
    pub simd: Option<Simd>,
    pub threads: Option<NonZeroUsize>,
    pub devices: DeviceList,
    pub device_memory: Option<usize>,
    pub pointers: Pointers,
    /// No call relies on a shadow, so even an input that was built to cancel a result throws at its call.
    pub checks_at_once: bool,
    /// Compressed bytes that are loaded again give a copy of the earlier result. The load's time then shows that.
    pub reuses: bool,
    /// The secret key, and what gives it away, may go to the device.
    pub secrets_on_device: bool,
    /// CKKS encoding and decoding give the bits of a default x86-64 build, whatever the program's compiler flags.
    pub encodes_portably: bool,
    pub verifies: bool,
    pub marks_ranges: bool,
    /// A report has been asked for, so calls are timed, and some of the functions that take pointers are noted.
    pub is_profiled: bool,
}

impl Policy {
    /// For SEAL's helpers, which may run before any context has refused a level that this processor lacks.
    pub fn usable_simd(&self) -> Simd {
        self.simd.filter(|simd| simd.is_supported()).unwrap_or_else(Simd::best)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    pub policy: Policy,
    pub report: Report,
    /// The cap on prepared keys and kept digits.
    pub host_cache: Option<usize>,
}

/// The words for a setting's values. The first is the default.
type Spellings<T> = &'static [(&'static str, T)];

const BACKENDS: Spellings<BackendChoice> = &[
    ("auto", BackendChoice::Auto),
    ("cuda", BackendChoice::Cuda),
    ("cpu", BackendChoice::Cpu),
    ("emulated", BackendChoice::Emulated),
    ("off", BackendChoice::Off),
];
const TWIDDLES: Spellings<Option<bool>> = &[("auto", None), ("performance", Some(true)), ("memory", Some(false))];
const SIMD: Spellings<Option<Simd>> = &[
    ("auto", None),
    ("avx512ifma", Some(Simd::Avx512Ifma)),
    ("avx512", Some(Simd::Avx512)),
    ("avx2", Some(Simd::Avx2)),
    ("scalar", Some(Simd::Scalar)),
];
const POINTERS: Spellings<Pointers> = &[("stable", Pointers::Stable), ("transient", Pointers::Transient)];
const TRANSPARENCIES: Spellings<bool> = &[("late", false), ("immediate", true)];
const SECRETS: Spellings<bool> = &[("host", false), ("device", true)];
const ENCODINGS: Spellings<bool> = &[("compiled", false), ("portable", true)];
const SWITCH: Spellings<bool> = &[
    ("0", false),
    ("1", true),
    ("off", false),
    ("on", true),
    ("false", false),
    ("true", true),
    ("no", false),
    ("yes", true),
];

fn spell<T: PartialEq>(spellings: Spellings<T>, value: T) -> &'static str {
    spellings.iter().find(|(_, candidate)| *candidate == value).expect("every value has a spelling").0
}

pub fn simd_name(simd: Simd) -> &'static str {
    spell(SIMD, Some(simd))
}

impl BackendChoice {
    pub fn name(self) -> &'static str {
        spell(BACKENDS, self)
    }
}

/// A value as the user gave it, without the white space around it.
struct Text<'a> {
    name: &'a str,
    value: &'a str,
}

impl Text<'_> {
    fn refuse(&self, expected: &str) -> Error {
        Error::Setting(format!("{} cannot be \"{}\"; use {expected}", self.name, self.value))
    }

    fn one_of<T: Copy>(&self, spellings: Spellings<T>) -> Result<T> {
        let found = spellings.iter().find(|(word, _)| self.value.is_empty() || word.eq_ignore_ascii_case(self.value));
        let words = || spellings.iter().map(|(word, _)| *word).collect::<Vec<_>>().join(", ");
        found.map(|(_, value)| *value).ok_or_else(|| self.refuse(&format!("one of: {}", words())))
    }

    fn unless_auto<T>(&self, parse: impl FnOnce(&str) -> Option<T>, expected: &str) -> Result<Option<T>> {
        if self.value.is_empty() || self.value.eq_ignore_ascii_case("auto") {
            return Ok(None);
        }
        parse(self.value).map(Some).ok_or_else(|| self.refuse(expected))
    }

    fn report(&self) -> Result<Report> {
        match self.one_of(SWITCH) {
            Ok(prints) => Ok(if prints { Report::Table } else { Report::None }),
            _ if self.value.to_ascii_lowercase().ends_with(".json") => Ok(Report::Json(self.value.into())),
            _ => Err(self.refuse("0, 1 or a path that ends in .json")),
        }
    }

    fn devices(&self) -> Result<DeviceList> {
        let expected = format!("a GPU's number from 0, a list of up to {MOST_DEVICES} such as 0,1, or all");
        self.unless_auto(DeviceList::parse, &expected).map(Option::unwrap_or_default)
    }
}

/// K, M, G and T are powers of 1024, alone or before `B`, `i` or `iB`, as in `nvidia-smi` and Kubernetes.
fn parse_bytes(text: &str) -> Option<usize> {
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let unit = unit.trim_start().to_ascii_lowercase();
    let is_spelling_of = |prefix: &str| {
        unit.strip_prefix(prefix)
            .is_some_and(|rest| ["", "b"].contains(&rest) || rest == "ib" || (rest == "i" && !prefix.is_empty()))
    };
    let power = ["", "k", "m", "g", "t"].into_iter().position(is_spelling_of)?;
    let bytes = number.parse::<f64>().ok()? * 1024f64.powi(power as i32);
    (1.0..2f64.powi(63)).contains(&bytes).then_some(bytes as usize)
}

fn unknown_name(name: &str) -> Error {
    Error::Setting(format!("there is no setting \"{name}\"; the settings are {}", NAMES.join(", ")))
}

impl Settings {
    /// An empty value restores the default.
    pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let (text, policy) = (Text { name, value: value.trim() }, &mut self.policy);
        match name {
            "SEALJET_BACKEND" => policy.backend = text.one_of(BACKENDS)?,
            "SEALJET_TWIDDLES" => policy.full_twiddles = text.one_of(TWIDDLES)?,
            "SEALJET_FP64" => {
                policy.floating = text.unless_auto(|_| text.one_of(SWITCH).ok(), "one of: auto, on, off")?
            }
            "SEALJET_SIMD" => policy.simd = text.one_of(SIMD)?,
            "SEALJET_THREADS" => {
                let parse = |text: &str| text.parse().ok().filter(|&count| count <= 1024);
                policy.threads = text.unless_auto(parse, "auto or a count from 1 to 1024")?.and_then(NonZeroUsize::new);
            }
            "SEALJET_DEVICE" => policy.devices = text.devices()?,
            "SEALJET_DEVICE_MEMORY" => {
                policy.device_memory = text.unless_auto(parse_bytes, "auto or a size such as 512M or 8GiB")?;
            }
            "SEALJET_HOST_CACHE" => {
                let parse = |value: &str| parse_bytes(value).or((text.one_of(SWITCH) == Ok(false)).then_some(0));
                self.host_cache = text.unless_auto(parse, "auto, 0 or a size such as 512M or 8GiB")?;
            }
            "SEALJET_POINTERS" => policy.pointers = text.one_of(POINTERS)?,
            "SEALJET_TRANSPARENCY" => policy.checks_at_once = text.one_of(TRANSPARENCIES)?,
            "SEALJET_REUSE" => policy.reuses = text.one_of(SWITCH)?,
            "SEALJET_SECRETS" => policy.secrets_on_device = text.one_of(SECRETS)?,
            "SEALJET_ENCODING" => policy.encodes_portably = text.one_of(ENCODINGS)?,
            "SEALJET_VERIFY" => policy.verifies = text.one_of(SWITCH)?,
            "SEALJET_STATS" => {
                self.report = text.report()?;
                policy.is_profiled = self.report != Report::None;
            }
            "SEALJET_NVTX" => policy.marks_ranges = text.one_of(SWITCH)?,
            _ => return Err(unknown_name(name)),
        }
        Ok(())
    }

    pub fn get(&self, name: &str) -> Result<String> {
        let policy = self.policy;
        let or_auto = |count: Option<usize>| count.map_or("auto".into(), |count| count.to_string());
        Ok(match name {
            "SEALJET_BACKEND" => policy.backend.name().into(),
            "SEALJET_TWIDDLES" => spell(TWIDDLES, policy.full_twiddles).into(),
            "SEALJET_FP64" => policy.floating.map_or("auto", |is_on| if is_on { "on" } else { "off" }).into(),
            "SEALJET_SIMD" => spell(SIMD, policy.simd).into(),
            "SEALJET_THREADS" => or_auto(policy.threads.map(NonZeroUsize::get)),
            "SEALJET_DEVICE" => policy.devices.to_string(),
            "SEALJET_DEVICE_MEMORY" => or_auto(policy.device_memory),
            "SEALJET_HOST_CACHE" => or_auto(self.host_cache),
            "SEALJET_POINTERS" => spell(POINTERS, policy.pointers).into(),
            "SEALJET_TRANSPARENCY" => spell(TRANSPARENCIES, policy.checks_at_once).into(),
            "SEALJET_REUSE" => spell(SWITCH, policy.reuses).into(),
            "SEALJET_SECRETS" => spell(SECRETS, policy.secrets_on_device).into(),
            "SEALJET_ENCODING" => spell(ENCODINGS, policy.encodes_portably).into(),
            "SEALJET_VERIFY" => spell(SWITCH, policy.verifies).into(),
            "SEALJET_STATS" => match &self.report {
                Report::None => "0".into(),
                Report::Table => "1".into(),
                Report::Json(path) => path.display().to_string(),
            },
            "SEALJET_NVTX" => spell(SWITCH, policy.marks_ranges).into(),
            _ => return Err(unknown_name(name)),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn round_trip(name: &str, value: &str) -> Result<String> {
        let mut settings = Settings::default();
        settings.set(name, value)?;
        settings.get(name)
    }

    #[test]
    fn ordinary_spellings_are_accepted() {
        assert_eq!(round_trip("SEALJET_BACKEND", "CUDA").unwrap(), "cuda");
        assert_eq!(round_trip("SEALJET_BACKEND", " cpu \r\n").unwrap(), "cpu");
        assert_eq!(round_trip("SEALJET_FP64", "1").unwrap(), "on");
        assert_eq!(round_trip("SEALJET_FP64", "False").unwrap(), "off");
        assert_eq!(round_trip("SEALJET_THREADS", "0").unwrap(), "auto");
        assert_eq!(round_trip("SEALJET_VERIFY", "yes").unwrap(), "1");
        assert_eq!(round_trip("SEALJET_ENCODING", "Portable").unwrap(), "portable");
        assert_eq!(round_trip("SEALJET_DEVICE", "Emulated").unwrap(), "emulated");
        assert_eq!(round_trip("SEALJET_DEVICE", "ALL").unwrap(), "all");
        for list in ["0,1,1", "0, 1, 1,", "0 1 1"] {
            assert_eq!(round_trip("SEALJET_DEVICE", list).unwrap(), "0,1,1");
        }
        assert_eq!(round_trip("SEALJET_DEVICE_MEMORY", "8").unwrap(), "8");
        assert_eq!(round_trip("SEALJET_HOST_CACHE", "1 KiB").unwrap(), "1024");
        assert!(["0", "Off", "no"].iter().all(|none| round_trip("SEALJET_HOST_CACHE", none).unwrap() == "0"));
        for size in ["8G", "8Gi", "8 GiB", "8gb", "8192M", "8589934592", "0.0078125T"] {
            assert_eq!(round_trip("SEALJET_DEVICE_MEMORY", size).unwrap(), (8usize << 30).to_string(), "{size}");
        }
    }

    #[test]
    fn an_empty_value_is_the_default_and_every_default_can_be_set() {
        for name in NAMES {
            let default = Settings::default().get(name).unwrap();
            assert_eq!(round_trip(name, " ").unwrap(), default);
            assert_eq!(round_trip(name, &default).unwrap(), default);
        }
    }

    #[test]
    fn a_refusal_names_the_setting_the_value_and_the_choices() {
        let message = round_trip("SEALJET_BACKEND", "gpu").unwrap_err().to_string();
        assert_eq!(message, "sealjet: SEALJET_BACKEND cannot be \"gpu\"; use one of: auto, cuda, cpu, emulated, off");
        for size in ["0", "-1G", "G", "8X", "8i", "8 G B", "1e3", "99999999999T", "1.2.3M"] {
            assert!(round_trip("SEALJET_DEVICE_MEMORY", size).is_err(), "{size}");
        }
        for list in [",", "0,all", "0,-1", "0;1", &"0,".repeat(MOST_DEVICES + 1)] {
            assert!(round_trip("SEALJET_DEVICE", list).is_err(), "{list}");
        }
        assert!(round_trip("SEALJET_THREADS", "1025").is_err());
        assert!(round_trip("SEALJET_STATS", "stats.txt").is_err());
        assert!(round_trip("SEALJET_SPEED", "1").unwrap_err().to_string().contains("SEALJET_BACKEND"));
    }
}
