name: sandlock-oci
description: Installs sandlock-oci, and the shell sandlock-step, which confines a step by a profile
branding:
  icon: lock
  color: yellow
runs:
  using: composite
  steps:
    - name: Build and install sandlock-oci
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/install-on-runner"'
