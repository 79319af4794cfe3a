"""Keeps Ray from asking the clouds' metadata servers where it is, or a public address for its own."""

import importlib.machinery
import socket
import sys

REPLACEMENTS = {
    "ray._common.usage.usage_lib": ("get_cloud_from_metadata_requests", lambda: "unknown"),
    "ray._private.accelerators.tpu": ("_get_tpu_metadata", lambda key: None),
    "ray._common.network_utils": (
        "node_ip_address_from_perspective",
        lambda address=None: socket.gethostbyname(socket.gethostname()),
    ),
}


class Loader(importlib.machinery.SourceFileLoader):
    def exec_module(self, module):
        super().exec_module(module)
        name, replacement = REPLACEMENTS[module.__name__]
        getattr(module, name)  # Fails if a later Ray has renamed it.
        setattr(module, name, replacement)


class Finder:
    @staticmethod
    def find_spec(name, path, target=None):
        if name not in REPLACEMENTS:
            return None
        spec = importlib.machinery.PathFinder.find_spec(name, path, target)
        spec.loader = Loader(name, spec.origin)
        return spec


sys.meta_path.insert(0, Finder)
