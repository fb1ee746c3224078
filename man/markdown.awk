# Turns the Markdown of docs/ into a man page, in POSIX awk. It knows what those pages use: headings,
# paragraphs, lists, fenced code, tables, `code`, **bold** and links.
#
#   -v page=NAME -v section=N -v version=V -v see="a(1) b(5)"
#   -v summary=TEXT   the input's pages become sections. Without it, the page is the part of the
#                     input under "## NAME", whose first line is the summary.

function replace(text, old, new,    at, done) {
    while ((at = index(text, old)) > 0) {
        done = done substr(text, 1, at - 1) new
        text = substr(text, at + length(old))
    }
    return done text
}

# So that what is copied from the page can be pasted into a shell.
function literal(text) {
    text = replace(replace(text, "\\", "\\e"), "-", "\\-")
    text = replace(replace(text, "'", "\\(aq"), "`", "\\(ga")
    return replace(replace(replace(text, "~", "\\(ti"), "^", "\\(ha"), "\"", "\\(dq")
}

function prose(text) {
    text = replace(replace(text, "\\\\", "\\"), "\\", "\\e")
    text = replace(replace(text, "--", "\\-\\-"), " -", " \\-")
    while (match(text, /\*\*/)) {
        bold = !bold
        text = substr(text, 1, RSTART - 1) (bold ? "\\fB" : "\\fR") substr(text, RSTART + 2)
    }
    return text
}

# A link keeps its text, and names where it leads unless that is in this page.
function unlink(text,    done, label, target) {
    while (match(text, /\[([^]`[]|`[^`]*`)+\]\([^)]+\)/)) {
        done = done substr(text, 1, RSTART - 1)
        label = target = substr(text, RSTART + 1, RLENGTH - 2)
        text = substr(text, RSTART + RLENGTH)
        sub(/\]\(.*/, "", label)
        sub(/.*\]\(/, "", target)
        sub(/#.*/, "", target)
        if (target ~ /^[a-z-]+\.md$/)
            target = "reference/" target
        sub(/^\.\.\//, "", target)
        if (label ~ /\.md$/)
            done = done target
        else
            done = done label (target == "" ? "" : " (" target ")")
    }
    return done text
}

function inline(text,    parts, count, i, done) {
    count = split(unlink(text), parts, "`")
    for (i = 1; i <= count; i++)
        done = done (i % 2 ? prose(parts[i]) : "\\fB" literal(parts[i]) "\\fR")
    return done
}

function put(line) {
    print (line ~ /^[.']/ ? "\\&" : "") line
}

function flush() {
    if (held != "")
        put(inline(held))
    held = ""
}

function start(macro) {
    flush()
    if (macro != ".PP" || !after_heading)
        print macro
    after_heading = 0
}

function heading(level, title) {
    title = replace(title, "`", "")
    start(level == 1 ? ".SH" : level == 2 ? ".SS" : ".PP")
    put(level == 1 ? literal(toupper(title)) : level == 2 ? literal(title) : "\\fI" literal(title) "\\fR")
    after_heading = level <= 2
}

function name_section(text) {
    print ".SH NAME"
    print literal(page) " \\- " inline(text)
}

function split_row(line, cells,    count, i) {
    count = split(replace(line, "\\|", SUBSEP), cells, / *\| */) - 2
    for (i = 1; i <= count; i++)
        cells[i] = replace(cells[i + 1], SUBSEP, "|")
    return count
}

# The heads of two columns are an item too, unless they say nothing new.
function table_head(line) {
    if (split_row(line, columns) > 2 || columns[1] ~ /^(Flag|Command)$/)
        return
    start(".TP")
    put("\\fI" inline(columns[1]) "\\fR\n\\fI" inline(columns[2]) "\\fR")
}

# A terminal is too narrow for tables, so a row is an item: its first cell, with a flag beside it.
function table_row(line,    cells, count, i, tag) {
    count = split_row(line, cells)
    i = 2
    tag = cells[1]
    if (columns[2] == "Flag" && cells[i++] != "")
        tag = tag ", " cells[2]
    start(".TP")
    put(inline(tag))
    for (; i <= count; i++) {
        put(inline((i < count || count > 2 && columns[2] != "Flag" ? columns[i] ": " : "") cells[i]))
        if (i < count)
            print ".br"
    }
}

BEGIN {
    print ".TH " literal(toupper(page)) " " section " \"\" \"sandlock\\-oci " version "\""
    print ".nr HY 0\n.nh\n.ad l"
    wanted = summary != ""
    top = wanted ? 1 : 3
    if (wanted)
        name_section(summary)
}

FNR == 1 { flush(); in_block = 0 }
top == 3 && /^## / { wanted = replace(substr($0, 4), " ", "-") == page; next }
!wanted { next }
summary == "" { if (NF) name_section(summary = $0); next }

/^```/ {
    in_code = !in_code
    if (in_code)
        start(".PP")
    print in_code ? ".in +4n\n.EX" : ".EE\n.in"
    next
}
in_code { put(literal($0)); next }

!NF { flush(); in_block = 0; next }
/^#+ / { heading(length($1) - top + 1, substr($0, length($1) + 2)); next }

/^\|/ {
    if (!in_block++)
        table_head($0)
    else if (in_block > 2)
        table_row($0)
    next
}

/^(-|[0-9]+\.) / {
    start($1 == "-" ? ".IP \\(bu 2" : ".IP " $1 " 4")
    in_block = 1
    held = substr($0, length($1) + 2)
    next
}

{
    if (!in_block++)
        start(".PP")
    sub(/^ +/, "")
    held = held (held == "" ? "" : " ") $0
}

END {
    if (summary == "") {
        print "no section for " page | "cat >&2"
        exit 1
    }
    start(".SH SEE ALSO")
    count = split(see, others, " ")
    for (i = 1; i <= count; i++)
        print ".BR " replace(literal(others[i]), "(", " (") (i < count ? "," : "")
    print ".PP\nThe pages named *.md are installed in \\fBshare/doc/sandlock\\-oci/docs\\fR."
}
