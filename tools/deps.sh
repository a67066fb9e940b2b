# shellcheck shell=bash
# Installs what a build needs. Sourced by ./dev, from the top of the checkout.

DEPS=$PWD/.deps

say() { printf '==> %s\n' "$*" >&2; }
die() { printf 'dev: %s\n' "$*" >&2; exit 1; }

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        die "this step needs root, and sudo is not installed: $*"
    fi
}

# Runs a command, and shows its output only when it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || { printf '%s\n' "$output" >&2; return 1; }
}

apt_update() {
    [[ -n ${APT_UPDATED:-} ]] || quietly as_root apt-get update
    APT_UPDATED=1
}

# Installs those of the named Debian packages that are missing.
need_packages() {
    local package missing=()
    command -v apt-get >/dev/null || die "not a Debian system: see docs/development.md to build by hand"
    for package; do
        [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    say "installing ${missing[*]}"
    apt_update
    quietly as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y --no-install-recommends "${missing[@]}"
}

# need_version NAME VERSION COMMAND...: the command must print that version or a later one.
need_version() {
    local found
    found=$("${@:3}" 2>/dev/null | grep -Eom 1 '[0-9]+(\.[0-9]+)*') || found=
    printf '%s\n' "$2" "$found" | sort -CV || die "this needs $1 $2 or later; $3 is ${found:-missing}"
}

need_node() { need_version Node.js 26 node --version; }

# need_npm_packages FOLDER. No install script is run: one reports each install to its vendor.
need_npm_packages() {
    local installed=$1/node_modules/installed-lock.json
    ! cmp -s "$1/package-lock.json" "$installed" || return 0
    say "installing the packages of $1/ from npm"
    quietly npm ci --prefix "$1" --ignore-scripts --no-audit --no-fund --no-update-notifier
    cp "$1/package-lock.json" "$installed"
}

debian_mirror() {
    apt_update
    # shellcheck disable=SC2016 # The field is apt's to expand.
    apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 'Identifier: Packages' | sed -n 1p
}

# apt-get on Debian 13's archive, with state of its own: the system's sources stay as they are,
# and its keyring checks the signatures.
newer_apt() {
    local state=$DEPS/apt
    local options=(-o "Dir::Etc::sourcelist=$state/sources.list" -o Dir::Etc::sourceparts=/dev/null
        -o "Dir::State::lists=$state/lists" -o "Dir::Cache=$state/cache" -o Acquire::Languages=none)
    quietly apt-get "${options[@]}" "$@"
}

newer_apt_update() {
    [[ -z ${NEWER_APT_UPDATED:-} ]] || return 0
    local state=$DEPS/apt mirror=${AKIS_DEBIAN_MIRROR:-$(debian_mirror)}
    [[ -n $mirror ]] || die "no Debian mirror is configured: set AKIS_DEBIAN_MIRROR to one"
    mkdir -p "$state/lists/partial" "$state/cache/archives/partial"
    printf '%s\n' "deb $mirror trixie main" "deb-src $mirror trixie main" \
        "deb-src $mirror trixie-backports main" >"$state/sources.list"
    newer_apt --error-on=any update
    NEWER_APT_UPDATED=1
}

# Unpacks a source package, with Debian's patches applied, and enters it.
enter_source() {
    newer_apt source --download-only --only-source "$1"
    quietly dpkg-source -x "$1"_*.dsc "$1"
    cd "$1" || return
}

# static_library NAME SOURCE...: compiles the sources side by side into .deps/lib/libNAME.a.
static_library() {
    local name=$1
    shift
    printf '%s\n' "$@" | xargs -P "$(nproc)" -n 1 \
        cc -O2 -fPIC -fno-semantic-interposition -funsigned-char -w \
        -DNDEBUG -D_GNU_SOURCE -c
    ar rcs "lib$name.a" ./*.o
    mv "lib$name.a" "$DEPS/lib/"
}

fetch_llhttp() {
    newer_apt download libllhttp-dev
    dpkg-deb -x libllhttp-dev_*.deb llhttp
    cp llhttp/usr/include/llhttp.h "$DEPS/include/"
    cp llhttp/usr/lib/*/libllhttp.a "$DEPS/lib/"
}

fetch_yyjson() {
    enter_source yyjson
    cp src/yyjson.h "$DEPS/include/"
    static_library yyjson src/yyjson.c
}

fetch_quickjs-ng() {
    enter_source quickjs-ng
    cp quickjs.h "$DEPS/include/"
    # A script can be stopped only when QuickJS polls. Its 10,000 steps between polls can be seconds,
    # if each is a call like JSON.parse; and some of its loops over an array's length never poll.
    # Nor does printing or reading a BigInt, and one step on a huge one is worth many.
    local poll='if (js_poll_interrupts(ctx))'
    sed -i -e 's/^#define JS_INTERRUPT_COUNTER_INIT .*/#define JS_INTERRUPT_COUNTER_INIT 100/' \
        -e "/^static int JS_TryGetPropertyInt64(.*)$/{n;a $poll return *pval = JS_EXCEPTION, -1;" -e '}' \
        -e "/^JSValue JS_GetPropertyInt64(.*)$/{n;a $poll return JS_EXCEPTION;" -e '}' \
        -e "/^int JS_DeletePropertyInt64(.*)$/{n;a $poll return -1;" -e '}' \
        -e "/^ *v = js_mp_div1(r->tab, r->tab, len, radix_base, 0);$/i $poll return js_free(ctx, buf), js_free(ctx, tmp), JS_EXCEPTION;" \
        -e "/^ *h = js_mp_mul1(r->tab, r->tab, len, js_pow_dec\[i\], v);$/i $poll return js_free(ctx, r), NULL;" \
        -e '/^static JSBigInt \*js_bigint_new(.*)$/{n;a ctx->interrupt_counter -= len / 8;' -e '}' quickjs.c
    static_library quickjs-ng quickjs.c dtoa.c libregexp.c libunicode.c
}

# need_library NAME PKG_CONFIG_REQUIREMENT: fetches it unless the system's copy is new enough, and
# again when the way that it is built has changed. That is a job in the background, added to FETCHES.
need_library() {
    local recipe
    recipe=$(declare -f "fetch_$1" | cksum)
    if [[ -f $DEPS/lib/lib$1.a ]]; then
        [[ $(cat "$DEPS/lib/$1.recipe" 2>/dev/null) != "$recipe" ]] || return 0
    elif pkg-config --exists "$2"; then
        return
    fi
    say "fetching and building $1 from Debian 13"
    newer_apt_update
    rm -rf "$DEPS/src/$1"
    mkdir -p "$DEPS/src/$1" "$DEPS/include" "$DEPS/lib"
    (
        cd "$DEPS/src/$1" || exit
        "fetch_$1"
        echo "$recipe" >"$DEPS/lib/$1.recipe"
    ) &
    FETCHES+=($!)
}

# need_build_tools [PACKAGE...]: the packages are installed while the libraries compile.
need_build_tools() {
    need_version GCC 16 cc -dumpfullversion
    need_version CMake 4.4 cmake --version
    need_packages libc6-dev ninja-build pkgconf dpkg-dev curl ca-certificates \
        libuv1-dev libcurl4-openssl-dev libsqlite3-dev libpq-dev libssl-dev libpcre2-dev \
        libmimalloc-dev tzdata
    local fetch FETCHES=()
    need_library llhttp 'libllhttp >= 9.1'
    need_library yyjson 'yyjson >= 0.10'
    need_library quickjs-ng 'qjs >= 0.18'
    need_packages "$@"
    for fetch in "${FETCHES[@]}"; do wait "$fetch"; done
    rm -rf "$DEPS/apt" "$DEPS/src"
}
