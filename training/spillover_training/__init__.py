"""One training loop, and the three questions that use it."""

import warnings

# PyG calls it on import, and users can do nothing about that.
warnings.filterwarnings("ignore", "`torch.jit.script` is deprecated", FutureWarning)
