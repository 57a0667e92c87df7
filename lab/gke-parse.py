"""Prints what the Google Cloud SDK's own parser makes of a file on standard input, or fails as gcloud would.

Usage: gke-parse.py SDK_FOLDER system|containerd
"""
import sys

sdk, kind = sys.argv[1:]
sys.path[:0] = [sdk + "/lib", sdk + "/lib/third_party"]

from apitools.base.py import encoding
from googlecloudsdk.api_lib.container import util
from googlecloudsdk.generated_clients.apis.container.v1 import container_v1_messages as messages

if kind == "system":
    result = messages.NodeConfig()
    util.LoadSystemConfigFromYAML(result, sys.stdin.read(), None, None, messages)
else:
    result = messages.ContainerdConfig()
    util.LoadContainerdConfigFromYAML(result, sys.stdin.read(), messages)
print(encoding.MessageToJson(result))
