# shellcheck shell=bash
# For test and bench: enters a copy of the JavaScript sources in the build folder, where the tools of package.json
# and the tarball are installed, so that `import "spatial-grid"` gets what a user gets.
workspace=$BUILD_DIR/bindings/js/workspace
rm -rf "$workspace"
mkdir -p "$workspace"
cp -R bindings/js/. examples/web "$workspace"
cd "$workspace" || exit
npm ci --prefer-offline --ignore-scripts --no-audit --no-fund --loglevel=error
npm install --no-save --prefer-offline --ignore-scripts --no-audit --no-fund --loglevel=error ../spatial-grid-*.tgz
