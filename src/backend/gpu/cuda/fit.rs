//! Whether the kernels of this build suit a driver and a GPU, and what to do if they do not.

use crate::backend::gpu::driver::GpuFacts;

/// The release of the nvcc that compiled them, such as `13.0`.
const CUDA: &str = env!("SEALJET_KERNELS_CUDA");
const ARCHITECTURES: &str = env!("SEALJET_KERNELS_ARCHS");
const OLDEST_DRIVER: i32 = 12;
const OLDEST_CAPABILITY: [i32; 2] = [7, 0];
/// The oldest that CUDA 13 still compiles for.
const TURING: [i32; 2] = [7, 5];

pub const INSTALL_DRIVER: &str = "install an NVIDIA driver, release 525 or later";

pub fn describe_kernels() -> String {
    format!("CUDA {CUDA}, for the architectures {ARCHITECTURES}")
}

/// A driver runs the machine code of any nvcc up to its own major version. `version` is in the driver's form.
pub fn check_driver(version: i32) -> Result<(), String> {
    check_driver_for(CUDA, version)
}

fn check_driver_for(release: &str, version: i32) -> Result<(), String> {
    let (major, minor) = (version / 1000, version % 1000 / 10);
    let needed = release.split('.').next().and_then(|major| major.parse().ok()).unwrap_or(OLDEST_DRIVER);
    if major < OLDEST_DRIVER {
        Err(format!("the driver is for CUDA {major}.{minor}; {INSTALL_DRIVER}"))
    } else if major < needed {
        Err(format!(
            "the driver is for CUDA {major}.{minor}, and the kernels were built with CUDA {release}; rebuild sealjet with \
             SEALJET_CUDA_VERSION={major}, or install an NVIDIA driver for CUDA {needed}"
        ))
    } else {
        Ok(())
    }
}

/// For a GPU on which the driver could not load the kernels.
pub fn remedy(gpu: &GpuFacts) -> String {
    let [major, minor] = gpu.capability;
    let architecture = format!("{major}{minor}");
    let advice = if gpu.capability < OLDEST_CAPABILITY {
        "sealjet needs a GPU of 7.0 or more".into()
    } else if ARCHITECTURES.split(' ').any(|built| built == architecture) {
        format!("the kernels were built for it; install an NVIDIA driver for CUDA {CUDA} or later")
    } else {
        let release = if gpu.capability < TURING { " SEALJET_CUDA_VERSION=12" } else { "" };
        format!(
            "the kernels were built for {ARCHITECTURES}; rebuild sealjet with SEALJET_CUDA_ARCHS={architecture}{release}"
        )
    };
    format!("{} has compute capability {major}.{minor}, and {advice}", gpu.name)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::gpu::kernels::IMAGES;

    /// The virtual architectures whose PTX a fatbin has.
    fn ptx_in(image: &[u8]) -> Vec<usize> {
        const PTX: usize = 1;
        let number = |at: usize, bytes| image[at..][..bytes].iter().rfold(0, |sum, &byte| sum << 8 | usize::from(byte));
        let (mut entry, mut found) = (number(6, 2), Vec::new());
        while entry < image.len() {
            let (kind, header_bytes, payload_bytes) = (number(entry, 2), number(entry + 4, 4), number(entry + 8, 8));
            found.extend((kind == PTX).then(|| number(entry + 28, 4)));
            entry += header_bytes + payload_bytes;
        }
        found
    }

    #[test]
    fn a_driver_that_is_older_than_the_kernels_is_told_which_release_to_build_with() {
        assert_eq!(check_driver_for("12.9", 12020), Ok(()));
        assert!(check_driver_for("13.0", 12020).unwrap_err().contains("rebuild sealjet with SEALJET_CUDA_VERSION=12"));
    }

    #[test]
    fn a_gpu_between_or_after_the_built_architectures_finds_ptx() {
        for architecture in ARCHITECTURES.split(' ').map(|word| word.parse().unwrap()) {
            let generation = [90, 80, 75, 70].into_iter().find(|&first| first <= architecture).unwrap();
            assert!(IMAGES.iter().all(|image| ptx_in(image).contains(&generation)), "compute_{generation} is missing");
        }
    }
}
