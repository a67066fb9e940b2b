# shellcheck shell=bash
# Installs what the benchmark needs: its parts name the need_ functions that they want run.
# Sourced by ./dev, after deps.sh.

# need_conda FOLDER PACKAGE...: installs the packages into .deps/FOLDER.
need_conda() {
    [[ ! -d $DEPS/$1/bin ]] || return 0
    command -v micromamba >/dev/null || die "this needs micromamba, to install ${*:2}"
    say "installing ${*:2} from conda-forge"
    quietly micromamba create -y -p "$DEPS/$1" -c conda-forge "${@:2}"
}

need_sdks() { need_npm_packages bench; }

need_temporal() {
    need_conda temporal temporalio-cli=1.7.0
    quietly node bench/peers/services/temporal-bundle.mjs
}

need_postgresql() { need_packages postgresql; }
need_wrk() { need_packages wrk; }
need_sqlite() { need_packages sqlite3; }
need_python() { need_conda python python=3.13 aiohttp aiosqlite uvloop; }
need_libaw() { quietly cmake --build build --target aw-bench; }

need_dotnet() {
    need_conda dotnet dotnet-sdk=10 dotnet-aspnetcore=10
    say "building in build/dotnet"
    quietly env DOTNET_CLI_HOME="$DEPS/dotnet" DOTNET_CLI_TELEMETRY_OPTOUT=1 \
        DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE=1 DOTNET_GENERATE_ASPNET_CERTIFICATE=false \
        "$DEPS/dotnet/lib/dotnet/dotnet" build bench/library --configuration Release \
        --artifacts-path build/dotnet --disable-build-servers
}

# Unpacked and not installed, because the package would start a server on port 80.
need_nginx() {
    [[ ! -x $DEPS/nginx/usr/sbin/nginx ]] || return 0
    say "unpacking nginx"
    apt_update
    mkdir -p "$DEPS/nginx"
    (cd "$DEPS/nginx" && quietly apt-get download nginx && dpkg-deb -x nginx_*.deb . && rm nginx_*.deb)
}
