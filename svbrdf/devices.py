"""Choosing the device, and what it is good at."""

import os

import torch

from svbrdf.errors import Option, UserError


def choose_device(name: str | torch.device = "auto") -> torch.device:
    """The device called `name`; "auto" is a CUDA GPU where there is one, else the CPU."""
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(name)
    except (RuntimeError, ValueError, TypeError):
        device = None
    if device is None or device.type not in ("cpu", "cuda", "mps"):
        raise UserError(f"unknown device '{name}': use auto, cpu, cuda, cuda:N or mps")
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise UserError(f"--device {name}: PyTorch finds {torch.cuda.device_count()} CUDA GPUs; use --device cpu")
    if device.type == "mps" and not torch.backends.mps.is_available():
        raise UserError("--device mps: PyTorch finds no Apple GPU; use --device cpu")
    return device


def made_current(device: torch.device) -> torch.cuda.device:
    """A context for CUDA's streams, graphs and seeds, which act on the current GPU and not on that of the tensors."""
    unchanged = -1
    return torch.cuda.device(device.index if device.type == "cuda" and device.index is not None else unchanged)


def has_fast_bfloat16(device: torch.device) -> bool:
    """Whether the hardware multiplies bfloat16 itself. Emulated, it is slower than float32."""
    if device.type == "cuda":
        with made_current(device):
            return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def check_memory(needed: float, purpose: str) -> None:
    """Refuse work that needs more bytes than the machine has. Linux would grant them, and later kill the process."""
    if hasattr(os, "sysconf") and needed > (total := os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")):
        raise UserError(
            f"out of memory: {purpose} needs at least {needed / 2**30:.0f} GiB, and this machine has "
            f"{total / 2**30:.0f}; lower ",
            Option("size"),
        )


def describe_device(device: torch.device) -> str:
    """For a timing's record."""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    threads = torch.get_num_threads()
    return f"CPU, {threads} thread{'s' * (threads != 1)}" if device.type == "cpu" else device.type
