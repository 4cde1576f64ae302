"""Stand-ins for the modules of NVIDIA's and FBGEMM's kernels."""

import functools
import importlib.machinery
import importlib.util
import sys
from collections.abc import Callable

from hastu import _attention, _passes
from hastu._shims import fbgemm, hopper

_AMPERE_FUNCTIONS = (_attention.hstu_attn_varlen_func, _attention.hstu_attn_qkvpacked_func)
_FBGEMM_FUNCTIONS = (
    fbgemm.hstu_attn_varlen_func,
    fbgemm.hstu_attn_qkvpacked_func,
    fbgemm.cuda_hstu_attn_varlen,
    fbgemm.HstuAttnVarlenFunc,
)

# A package comes before its modules.
_MODULES: dict[str, tuple[Callable[..., object], ...]] = {
    "hstu_attn": _AMPERE_FUNCTIONS,
    "hstu_attn.hstu_attn_interface": _AMPERE_FUNCTIONS,
    "hstu_attn_2_cuda": (_passes.varlen_fwd, _passes.varlen_bwd),
    "hopper": (),
    "hopper.hstu_attn_interface": (hopper.hstu_attn_varlen_func, hopper.hstu_attn_qkvpacked_func),
    "hstu_hopper_cuda": (hopper.varlen_fwd, hopper.varlen_bwd),
    "hstu": _FBGEMM_FUNCTIONS,
    "hstu.cuda_hstu_attention": _FBGEMM_FUNCTIONS,
    "hstu.hstu_ops_gpu": (),  # imported for the operations that it registers
    "fbgemm_gpu.experimental.hstu": _FBGEMM_FUNCTIONS,
    "fbgemm_gpu.experimental.hstu.cuda_hstu_attention": _FBGEMM_FUNCTIONS,
}


@functools.cache
def install_shims() -> None:
    """Makes later imports of NVIDIA's and FBGEMM's HSTU kernels get hastu's, in this process.

    It covers hstu_attn, hstu_attn_2_cuda, hopper.hstu_attn_interface, hstu_hopper_cuda, hstu,
    fbgemm_gpu.experimental.hstu and torch.ops.fbgemm.hstu_varlen_*, whether or not they are
    installed. A second call does nothing.

    Raises:
        RuntimeError: One of them is already loaded, so its users would not get hastu's.
    """
    if loaded := [name for name in _MODULES if name in sys.modules] + fbgemm.defined_operations():
        raise RuntimeError(f"call hastu.install_shims() before {loaded[0]} is loaded")
    fbgemm.define_operations()
    for name in "fbgemm_gpu", "fbgemm_gpu.experimental":  # the rest of FBGEMM stays its own
        if name in sys.modules or importlib.util.find_spec(name):
            importlib.import_module(name)
        else:
            _add_module(name, ())
    for name, functions in _MODULES.items():
        _add_module(name, functions)


def _add_module(name: str, functions: tuple[Callable[..., object], ...]) -> None:
    spec = importlib.machinery.ModuleSpec(name, None, origin="hastu", is_package=True)
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    vars(module).update({function.__name__: function for function in functions})
    package, _, last_name = name.rpartition(".")
    if package:
        setattr(sys.modules[package], last_name, module)
