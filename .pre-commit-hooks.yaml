- id: nodetailor
  name: nodetailor check
  description: Check the Kubernetes node configuration in this repository
  language: node
  entry: nodetailor check .
  # A file that is given by name must be node configuration. A folder is searched for it.
  pass_filenames: false
  types: [text]
