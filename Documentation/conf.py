# SPDX-License-Identifier: GPL-2.0
"""Sphinx's settings for the manual."""

project = "gpu_pmu"
author = "the gpu_pmu developers"
html_show_copyright = False
highlight_language = "none"
