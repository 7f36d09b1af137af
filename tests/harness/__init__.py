# SPDX-License-Identifier: GPL-2.0
"""What the tests share. Importing it touches nothing, so the host can list tests."""
