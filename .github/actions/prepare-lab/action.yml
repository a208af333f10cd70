name: Prepare for the lab
description: Make GitHub's Ubuntu runner, whose Podman is rootless, able to build and run the lab

runs:
  using: composite
  steps:
    # A runner promises 14 GB. The image, its build stages and each lab's environments come close.
    - name: Free disk space
      shell: bash
      run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet
    # Apptainer and the stand-in for enroot make user namespaces inside the lab's containers.
    - name: Let programs with no AppArmor profile make user namespaces
      shell: bash
      run: sudo sysctl --write kernel.apparmor_restrict_unprivileged_userns=0
