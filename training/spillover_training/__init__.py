"""One training loop, and the three questions that use it."""

import warnings

import spillover_graphlib  # noqa: F401 - It prepares the thread pools before PyTorch is loaded.

# PyG calls it on import, and users can do nothing about that.
warnings.filterwarnings("ignore", "`torch.jit.script` is deprecated", FutureWarning)
