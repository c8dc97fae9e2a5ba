//! Runs a launch on a GPU.

use std::sync::{Arc, Mutex, PoisonError};

use choir_compiler::{Analysis, Backend, EmitOptions, FunctionId, Unavailable};
use choir_runtime::kernel::cuda::{self, Timing};
use choir_runtime::kernel::{self, Error, Outcome};
use choir_runtime::vulkan::{Code, Gpu};

use super::outputs::differences_from_cpu;
use super::{Device, Job, VulkanFlags, Watcher};

pub(crate) const CPU: &str = "the CPU executor";

impl Device {
    /// What a refusal names.
    pub(crate) fn target(self) -> &'static str {
        match self {
            Device::Cpu => CPU,
            Device::Cuda => Backend::Ptx.title(),
            Device::Vulkan => Backend::Spirv.title(),
        }
    }

    /// Fails if the machine lacks it.
    pub(crate) fn require(self, vulkan: &VulkanFlags) -> Result<(), Error> {
        match self {
            Device::Cpu => Ok(()),
            Device::Cuda => cuda::architecture().map(drop),
            Device::Vulkan => vulkan_device(vulkan.gpu.as_deref()).map(drop),
        }
    }
}

/// Opens a device once, however many launches ask for it.
pub(crate) fn vulkan_device(wish: Option<&str>) -> Result<Arc<Gpu>, Error> {
    static OPEN: Mutex<Option<(Option<String>, Arc<Gpu>)>> = Mutex::new(None);
    let mut open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
    match open.as_ref().filter(|(known, _)| known.as_deref() == wish) {
        Some((_, gpu)) => Ok(gpu.clone()),
        None => Ok(open.insert((wish.map(str::to_owned), Gpu::open(wish)?.into())).1.clone()),
    }
}

impl Job {
    /// On the device that its flags name, for the commands that need no more than its buffers and findings.
    pub(crate) fn run_on_device(
        &self,
        analysis: &Analysis,
        entry: FunctionId,
        watcher: Watcher,
    ) -> Result<Outcome, Error> {
        match self.request.flags.device {
            Device::Cpu => self.run(watcher),
            Device::Cuda | Device::Vulkan => self.run_on_gpu(analysis, entry, watcher).map(|(_, outcome)| outcome),
        }
    }

    /// On the GPU that its flags name. The findings are the unmet expectations and, with `--compare`, those of a run on
    /// the CPU and each buffer that differs from that run's.
    pub(crate) fn run_on_gpu(
        &self,
        analysis: &Analysis,
        entry: FunctionId,
        watcher: Watcher,
    ) -> Result<(Timing, Outcome), Error> {
        let flags = &self.request.flags;
        let (timing, mut outcome) =
            if flags.device == Device::Cuda { self.on_cuda(analysis, entry) } else { self.on_vulkan(analysis) }?;
        outcome.findings = self.unmet_expectations(&outcome, None)?;
        if flags.compare {
            let mut on_cpu = self.kernel.run(&self.options(watcher), 0)?;
            outcome.findings.append(&mut on_cpu.findings);
            if on_cpu.finished {
                outcome.findings.extend(differences_from_cpu(self, &outcome, &on_cpu));
            }
        }
        Ok((timing, outcome))
    }

    fn on_cuda(&self, analysis: &Analysis, entry: FunctionId) -> Result<(Timing, Outcome), Error> {
        let options = EmitOptions { arch: Some(cuda::architecture()?), ..analysis.settings().emit };
        let output = analysis.output(Backend::Ptx, &[entry], options);
        let ptx = output.listing.ok_or_else(|| match &output.missing[..] {
            [(_, Unavailable::Refused(refusals))] if !refusals.is_empty() => Error::Refused(refusals[0].clone()),
            _ => Error::Launch("the kernel has errors".to_owned()),
        })?;
        cuda::run_setup(&self.request.program, ptx.text(), self.kernel.setup())
    }

    fn on_vulkan(&self, analysis: &Analysis) -> Result<(Timing, Outcome), Error> {
        let (program, flags, setup) = (&self.request.program, &self.request.flags.vulkan, analysis.setup());
        let code = Code::new(program, setup.emit, flags.subgroups || setup.subgroups, Some(self.kernel.launch().block));
        let code = code.map_err(|mut refusals| Error::Refused(refusals.swap_remove(0)))?;
        kernel::vulkan::run(&*vulkan_device(flags.gpu.as_deref())?, program, &code, self.kernel.setup())
    }
}
