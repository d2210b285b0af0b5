# Header blocks from our encoder, decoded by Python's `hpack`. The headers are made up here, and
# also taken from HPACK_STORIES if that names a folder laid out like hpack-test-case.

install_python hpack hpack==4.1.0
stories=$PWD/http2-peers/stories.py
cd ../..
setup 'the story test' cargo test -p sansmux --lib --no-run

# stories_case NAME FOLDER
stories_case() {
    local encoded log=$scratch/stories.log
    encoded=$(mktemp -d -p "$scratch")
    if limited "$case_seconds" env HPACK_STORIES="$2" HPACK_ENCODED="$encoded" \
        cargo test -p sansmux --lib hpack_stories -- --ignored >"$log" 2>&1 &&
        limited "$case_seconds" "$python" "$stories" check "$2" "$encoded" >"$log" 2>&1; then
        record ok "$suite: $1, $(<"$log")"
    else
        record FAIL "$suite: $1" "$log"
    fi
}

setup 'made-up stories' "$python" "$stories" write "$scratch/stories"
stories_case 'made-up stories' "$scratch/stories"
if [[ ${HPACK_STORIES-} ]]; then stories_case HPACK_STORIES "$HPACK_STORIES"; fi
