name: Prepare for the lab
description: Make GitHub's Ubuntu runner, whose Podman is rootless, able to build and run the lab

runs:
  using: composite
  steps:
    # GitHub promises 14 GB, and a job may need about 20: 9 for the images, 3 for their stages, 3 for .nox.
    - name: Free disk space
      shell: bash
      run: |
        sudo rm -rf /usr/local/lib/android /usr/share/dotnet /usr/share/swift /usr/local/.ghcup \
          /opt/hostedtoolcache/CodeQL
        free=$(df --block-size=1G --output=avail "$HOME" | tail -n 1 | tr -d ' ')
        echo "$free GB are free."
        if ((free < 20)); then
          echo "::warning::Only $free GB are free, and the lab may need 20. Remove more in prepare-lab."
        fi
    # Apptainer and the stand-in for enroot make user namespaces inside the lab's containers.
    - name: Let programs with no AppArmor profile make user namespaces
      shell: bash
      run: sudo sysctl --write kernel.apparmor_restrict_unprivileged_userns=0
