- id: nodetailor
  name: nodetailor check
  description: Check the Kubernetes node configuration in this repository
  language: node
  entry: nodetailor check
  # Only a search of the folder can tell a patch, a template or a drop-in from a whole file.
  args: [.]
  pass_filenames: false
  types: [text]
