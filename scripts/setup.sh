# Sourced by the other scripts: a virtual environment and a Java that Spark can use.

ROOT="$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)"

find_python() {
  local name
  for name in ${PYTHON:-python3 python3.13 python3.12 python3.11 python3.10}; do
    if "$name" -c 'import sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null; then
      echo "$name"
      return
    fi
  done
  echo "bowspark needs Python 3.10 or newer. Install it, or name it: PYTHON=/path/to/python $0" >&2
  return 1
}

# stamp_of FOLDER PIP_ARGUMENT...: the file whose presence says that this was installed.
stamp_of() {
  local folder="$ROOT/$1"
  shift
  echo "$folder/.installed-$({ cat "$ROOT/pyproject.toml"; echo "$ROOT" "$@"; } | cksum | cut -d' ' -f1)"
}

# install_into FOLDER PIP_ARGUMENT...: does nothing when the same was installed before.
install_into() {
  local folder="$ROOT/$1" python stamp
  stamp="$(stamp_of "$@")"
  shift
  [ -e "$stamp" ] && return
  if [ ! -x "$folder/bin/pip" ]; then
    python="$(find_python)" || return 1
    "$python" -m venv "$folder"
  fi
  echo "Installing into ${folder#"$ROOT/"} (about a minute the first time)..." >&2
  (cd "$ROOT" && "$folder/bin/python" -m pip install --quiet --disable-pip-version-check "$@") >&2
  touch "$stamp"
}

# The major version, or 0 when there is no Java.
java_version() {
  local major
  major="$("${JAVA_HOME:+$JAVA_HOME/bin/}java" -version 2>&1 | sed -nE 's/.* version "([0-9]+).*/\1/p')" || true
  echo "${major:-0}"
}

has_suitable_java() {
  local major
  major="$(java_version)"
  [ "$major" -ge 17 ] && [ "$major" -le 21 ]
}

use_java_in() {
  local home
  for home in "$@"; do
    if [ -x "$home/bin/java" ] && JAVA_HOME="$home" has_suitable_java; then
      export JAVA_HOME="$home"
      # So that `bowspark` finds it too, once the environment is activated.
      grep -qF "$home" "$ROOT/.venv/bin/activate" || printf 'export JAVA_HOME=%q\n' "$home" >>"$ROOT/.venv/bin/activate"
      return
    fi
  done
  return 1
}

use_installed_java() {
  use_java_in "$ROOT/.java/lib/jvm" /usr/lib/jvm/* /opt/homebrew/opt/openjdk@17 /usr/local/opt/openjdk@17
}

# install_from_conda_forge FOLDER PACKAGE
install_from_conda_forge() {
  local tool
  for tool in micromamba mamba conda; do
    if command -v "$tool" >/dev/null; then
      echo "Installing $2 into $1..." >&2
      "$tool" create --quiet --yes --prefix "$ROOT/$1" --override-channels --channel conda-forge "$2" >&2 && return
    fi
  done
  return 1
}

ensure_java() {
  local line
  has_suitable_java || use_installed_java && return
  install_from_conda_forge .java openjdk=17 && use_installed_java && return
  if command -v apt-get >/dev/null; then
    line="apt-get update && (apt-get install -y openjdk-17-jre-headless || apt-get install -y openjdk-21-jre-headless)"
  elif command -v dnf >/dev/null; then
    line="dnf install -y java-21-openjdk-headless"
  else
    echo "Spark needs Java 17 or 21. To install it: brew install openjdk@17" >&2
    return 1
  fi
  if [ "$(id -u)" = 0 ]; then
    echo "Installing Java..." >&2
    sh -c "$line" >&2 && use_installed_java && return
  fi
  echo "Spark needs Java 17 or 21. To install it: sudo sh -c '$line'" >&2
  return 1
}

ensure_maven() {
  export PATH="$PATH:$ROOT/.tools/maven/bin"
  command -v mvn >/dev/null && return
  if [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
    echo "Installing Maven..." >&2
    apt-get update >&2 && apt-get install -y maven >&2 && return
  fi
  install_from_conda_forge .tools/maven maven && return
  echo "The full tests need Maven. To install it: sudo apt-get install maven, or brew install maven" >&2
  return 1
}

# A real S3 server. Without it the tests that need it are skipped, and in CI they fail.
ensure_minio() {
  export PATH="$PATH:$ROOT/.tools/minio/bin"
  command -v minio >/dev/null ||
    install_from_conda_forge .tools/minio minio-server=2025.01.20.14.49.07 ||
    echo "The S3A tests need MinIO. Put minio, or micromamba to install it with, on the PATH." >&2
}

# The emulators of GCS and Azure. Azure's needs npm, and its tests are skipped without that.
ensure_emulators() {
  install_into .tools/gcs gcp-storage-emulator==2026.7.19
  if [ ! -e "$ROOT/.tools/azure/node_modules/.bin/azurite-blob" ] && command -v npm >/dev/null; then
    npm install --silent --no-audit --no-fund --prefix "$ROOT/.tools/azure" azurite@3.35.0 >&2
  fi
  export PATH="$PATH:$ROOT/.tools/gcs/bin:$ROOT/.tools/azure/node_modules/.bin"
}

# set_up [EXTRAS]
set_up() {
  install_into .venv --editable ".${1:+[$1]}"
  # Extras include the package, so a script that a test calls need not reinstall it under the others.
  touch "$(stamp_of .venv --editable .)"
  ensure_java
  export PATH="$ROOT/.venv/bin:$PATH"
}
