name: mcp-pin
description: Checks a repository's MCP servers against its lock, or shows what a pull request changes in that lock

inputs:
  command:
    description: >-
      `check` starts the locked servers and fails on any difference. `diff` runs nothing of the repository's, and
      comments on a pull request that changes the lock, with what its new code can do. `install` only puts mcp-pin on PATH.
    default: check
  lock:
    description: The lock's path
    default: mcp-pin.lock
  base:
    description: The commit that `diff` compares with. The default needs a checkout with `fetch-depth` 2.
    default: HEAD^
  version:
    description: The release to install. By default it is that of this action's own commit.
    default: ""
  token:
    description: For the download and the comment. No server gets it.
    default: ${{ github.token }}

outputs:
  changed:
    description: After `diff`, `true` or `false`
    value: ${{ steps.lock.outputs.changed }}

runs:
  using: composite
  steps:
    - shell: bash
      run: '"$GITHUB_ACTION_PATH/install"'
      env:
        GH_TOKEN: ${{ inputs.token }}
        REPOSITORY: ${{ github.action_repository || github.repository }}
        VERSION: ${{ inputs.version }}
    - id: lock
      shell: bash
      run: '"$GITHUB_ACTION_PATH/run" "$COMMAND" "$LOCK" "$BASE"'
      env:
        COMMAND: ${{ inputs.command }}
        LOCK: ${{ inputs.lock }}
        BASE: ${{ inputs.base }}
    - if: steps.lock.outputs.changed == 'true' && github.event.pull_request
      shell: bash
      run: >-
        gh pr comment "$PULL_REQUEST" --body-file "$RUNNER_TEMP/mcp-pin-review.md" --edit-last --create-if-none ||
        echo "::warning::The review is only in this job's summary."
      env:
        GH_TOKEN: ${{ inputs.token }}
        PULL_REQUEST: ${{ github.event.pull_request.html_url }}
