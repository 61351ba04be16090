"""Installed in the environment's etc/ipython/startup, which IPython runs as each kernel starts.

It does nothing in a notebook that is not one of the Batching Workbook's.
"""

from IPython import get_ipython

if hasattr(get_ipython(), "kernel"):
    get_ipython().extension_manager.load_extension("course_lib.learner.resume")
