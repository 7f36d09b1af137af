# SPDX-License-Identifier: GPL-2.0
"""HTTP on the guest's own loopback interface."""

import http.client

from .case import PATIENCE, wait_until

LOOPBACK = "127.0.0.1"


def request(port, path="/metrics", method="GET", host=LOOPBACK):
    """Returns the response, with its body as .text, or None if nothing listens."""
    connection = http.client.HTTPConnection(host, port, timeout=PATIENCE)
    try:
        connection.request(method, path)
        response = connection.getresponse()
        response.text = response.read().decode()
        return response
    except ConnectionRefusedError:
        return None
    finally:
        connection.close()


def wait_for_server(port, path="/metrics", host=LOOPBACK):
    wait_until(lambda: (response := request(port, path, host=host)) and response.status == 200,
               f"a server on port {port}")
