#include "formats/read/dump/patterns.h"

#include "base/memory.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <string.h>

#define HOST "[A-Za-z][\\w.-]*+"
#define HEX "0x[0-9a-fA-F]++"
#define RANKS "\\d++(?:(?:-|\\.\\.|, ?)\\d++)*+"
/* In prose: "0, 2 and 5", but not "1 and 3 others". After "ranks", also "0 2/5" and "0 to 3". */
#define MORE_RANKS(joints)                                                                         \
    "(?:(?:-|\\.\\.|\\xe2\\x80\\x93|,? ?(?:and|&) (?:ranks? )?|, ?" joints ")"                     \
    "\\d++(?![.:]\\d| (?:other|more|ranks|proc|task)))*+"
#define NAMED_RANKS(word)                                                                          \
    word "(?|s[\\s=:#_-]*+[\\[{]?(\\d++" MORE_RANKS(                                               \
        "| to | through | - |[ /]") ")|"                                                           \
                                    "(?:id)?[\\s=:#_-]*+[\\[{]?(\\d++" MORE_RANKS("") "))"
#define RULE "(?:\\d++\\. |<\\w++>|[\\s#=*\\[<(/+~_`-])*+"
#define TRACE "(?:(?:back|stack|call) ?(?:trace|stack)|bt|[pg]?stack|trace|dump|output|gdb)s?"
#define WHERE                                                                                      \
    "(?:pid|process)[ =:]*+\\d++|(?:on )?(?:host(?:name)?|node)[ =:]++" HOST "|(?:on|@) ?" HOST    \
    "|(?:node|nid|host|cn)[\\w.-]*+"
#define HEADING_START                                                                              \
    "(?i)^" RULE "(?:" TRACE ":? ++)?(?:(?:of|for|from|on) ++)?"                                   \
    "(?:(?:o?mpi|pmix?|pals|comm|world|global)[ _-]?)*+"
#define HEADING_END                                                                                \
    "(?:(?:of |/)\\d++|</\\w++>|" WHERE "|[\\s,;:\\[\\]}=*#>/@.+~_`-]|\\)|\\([^()]*+\\)|" TRACE    \
    "\\b)*+$"
#define FRAME_NUMBER "#(\\d{1,7})(?:\\s++|$)"

/* clang-format off */
static const char *const sources[PATTERN_COUNT] = {
    /* Terminal escapes, gdb's pager and no-break spaces. 1: the noise */
    [PATTERN_NOISE] = "(\\e\\[[0-9;?]*+[A-Za-z]|-{2,3}Type <(?:RET|return)>.*?-{2,3}|"
                      "\\xc2\\xa0|\\xef\\xbb\\xbf)",
    /* Mail quoting and the time stamps of logs. */
    [PATTERN_QUOTING] = "^(?:[\\s>|]|(?:[A-Z][a-z]{2} ){1,2} ?\\d\\d? \\d\\d:\\d\\d:\\d\\d(?: 20\\d\\d)?|"
                        "\\[?(?:\\d{4}-\\d\\d-\\d\\d[T ])?\\d\\d:\\d\\d:\\d\\d"
                        "(?:[.,]\\d++)?(?:Z|[+-]\\d\\d:?\\d\\d)?\\]?:?)*+",
    /* Open MPI's tags; srun -l, padb and mdb; Hydra; its -prepend-pattern; gdb4hpc; Cray PALS.
     * 1: ranks, 2: host */
    [PATTERN_RANK_PREFIX] = "^(?|\\[[^]\\s]*,(\\d++)\\](?:\\[[^]]*+\\])?<std(?:out|err)>:|"
                            "(\\d++):(?!\\d)|\\[(?i:rank|pe)?[ _]?(" RANKS ")(?:/\\d++)?\\]:?|"
                            "\\[(\\d++)[:@](" HOST ")\\]:?|[<(]?(\\d++)[>)|]:?(?=[\\s#]|$)|"
                            "[\\w$./+-]*+\\{(" RANKS ")\\}(?::|(?=\\s*+(?:#|$)))|"
                            "(?i:rank|task)[ _=-]?(\\d++)(?::| ?[|>])|"
                            "(?=\\S++ (\\d++):)(?!(?i)thread|[pt]id |process)(" HOST ") \\d++:)",
    /* pdsh and clush; Open MPI's own messages. 1: host, 2: pid */
    [PATTERN_HOST_PREFIX] = "^(?|(" HOST "):(?=[\\s#]|$)|\\[(" HOST "):(\\d++)\\]|"
                            "()(?i:pid) (\\d++):(?=\\s*+#))",
    /* 1: rank, 2: host, 3: pid */
    [PATTERN_OPEN_MPI_HEADING] = "STACK TRACE FOR PROC \\[\\S*,(\\d++)\\]"
                                 "(?: \\(([^,]*+),(?: PID (\\d++))?)?",
    /* A line that says nothing but which ranks follow. 1: ranks */
    [PATTERN_RANK_HEADING] = HEADING_START "(?:(?:" WHERE ")[\\s,;:]++)*+"
                             NAMED_RANKS("(?:rank|task|pe|slurm_procid)") HEADING_END,
    /* 1: pid, or 2: a number that may be a pid or a rank */
    [PATTERN_PROCESS_HEADING] = HEADING_START "(?:pid[ =:#]*+(\\d++)|proc(?:ess)?[ =:#]*+(\\d++))"
                                HEADING_END,
    /* What head and tail print between files. 1: name */
    [PATTERN_FILE_HEADING] = "^==> (\\S*[./]\\S*) <==$",
    [PATTERN_MENTIONS_RANK] = "(?i)(?<![a-z])" NAMED_RANKS("rank"),
    /* The stack that follows is not that of the rank which the line names. */
    [PATTERN_EXCLUDES_RANK] = "(?i)\\b(?:but|except|not|than|besides|unlike|apart from|without|"
                              "(?:wait\\w*+|same) (?:for|on|as)) (?:for |on |in )?(?:mpi )?rank",
    /* Between the numbers of a list of ranks, what makes them a range. */
    [PATTERN_RANGE_JOINT] = "(?i)^ ?(?:-|\\.\\.|\\xe2\\x80\\x93|to|through)",
    [PATTERN_MENTIONS_PID] = "(?i)\\bpid[ =:]*+(\\d++)",
    [PATTERN_MENTIONS_HOST] = "(?i)(?|\\b(?:host|node)[ =:]++(" HOST ")|\\d\\)? on (" HOST ")|"
                              "\\((" HOST "), pid)",
    /* A command at a prompt, or the tool's first line. 1: pid */
    [PATTERN_TOOL_START] = "(?|^PID (\\d++) - (?:process|core)|^Attaching to .*process (\\d++)|"
                           "(?:^|[$#%>] )(?:sudo |ssh \\S++ )?(?:[pg]stack|(?:gdb|eu-stack)"
                           "(?: \\S++)*? (?:-p|--pid)|gdb attach)[ =](\\d++))",
    [PATTERN_GDB_START] = "^(?:GNU gdb |\\[Thread debugging using|Core was generated by)",
    /* 1: pid */
    [PATTERN_GDB_END] = "^(?|\\[Inferior \\d++ \\(process (\\d++)\\) (?:detached|killed)|"
                        "Detaching from .*process (\\d++))",
    /* 1: why there is no stack */
    [PATTERN_FAILURE] = "(?|(ptrace: .*)|(Failed to \\w++ \"gstack\")|^(No stack)\\.|"
                        "dwfl_linux_proc_\\w++ pid \\d++: (.*)|^Process \\d++ (not found))",
    /* 1: gdb's number, 2: tid, 3: name */
    [PATTERN_THREAD] = "^(?|Thread (?:\\d++\\.)?(\\d++) \\((?=Thread|LWP|process)"
                       "(?:.*?(?:LWP|process) (\\d++))?(?:.*?\"(.*)\")?|TID ()(\\d++):$)",
    [PATTERN_CURRENT_THREAD] = "^\\[(?:Switching to thread|Current thread is) (?:\\d++\\.)?(\\d++) "
                               "\\((?:.*?LWP (\\d++))?",
    /* 1: number, 2: address, 3: "in" */
    [PATTERN_FRAME] = "^(?:\\(gdb\\) )*+" FRAME_NUMBER "(?:(0x[0-9a-fA-F]{6,16})\\s*+(in\\b\\s*+)?)?",
    /* A frame behind program output that lacked a newline. 1: where it starts */
    [PATTERN_GLUED_FRAME] = "(#)\\d{1,7} {1,2}0x[0-9a-f]{8,16}\\b",
    /* The name ends where the arguments start, though it may hold brackets itself. 1: name */
    [PATTERN_GDB_CALL] = "^(.+?) \\((?:\\)(?= at\\b| from\\b| a$| fr?o?$|$)|\\s*+[\\w#$.:@]++ ?=|"
                         "\\.\\.\\.\\)|$)",
    /* 1: file, 2: line, or 3: module */
    [PATTERN_GDB_SOURCE] = "^.*\\) (?:at (\\S[^\"]*):(\\d++)|from (?:target:)?([^\\s\"][^\"]*+))$",
    /* gdb4hpc, gfortran and the sanitizers print no arguments. 1: name, 2: file, 3: line */
    [PATTERN_BARE_CALL] = "^(.+?)(?: (?:at |(?=[./]))(\\S+?):(\\d++)(?::\\d++)?| \\(/.*\\))?$",
    /* 1: name, 2: module */
    [PATTERN_EU_CALL] = "^(?:- 1\\b\\s*+)?(.*?)(?:(?:^| )- (?!1\\))([^\\s>][^>]*+))?$",
    /* 1: the module's load address, or 2: file, 3: line */
    [PATTERN_EU_DETAIL] = "^(?:\\[[0-9a-f]*+\\]@(" HEX ")\\+" HEX "|"
                          "((?:\\.{0,2}/.*?|\\S+?)\\.[\\w+]++|/\\S+?):(\\d++)(?::\\d++)?)$",
    /* 1: function, 2: file, 3: line */
    [PATTERN_PADB_FRAME] = "^([^#\\s](?:.*\\S)?)\\(\\) at (\\S.*):(\\d++|\\?)$",
    /* 1: ranks, 2: their count */
    [PATTERN_PADB_BRANCH] = "^(?|(\\[[\\d,.-]++\\]|\\d++)(?: \\((\\d++) process(?:es)?\\))?|"
                            "Branch \\d++ of \\d++, (?=.* (\\[[\\d,.-]++\\])$)(\\d++) process.*)$",
    /* 1: number */
    [PATTERN_PADB_THREAD] = "^(?:Stack trace\\(s\\) for thread|ThreadId): (\\d++)$",
    /* 1: rank */
    [PATTERN_RANK_IN_NAME] = "(?i)(?:rank[._= -]?|(?<![a-z])(?:task[._-]?|r))(\\d{1,8})(?!\\d)",
    /* 1: the address, unless a wrap has cut it off */
    [PATTERN_TRAILING_ADDRESS] = " ?\\(at(?: ?(" HEX ")\\)?)?$",

    /* The rest are for traces.c. A thread's heading has 1: tid, 2: name. A frame has 1: function,
     * 2: file, 3: line, 4: module; a lookahead takes those that come in another order. */

    /* 1: pid */
    [PATTERN_PY_SPY_PROCESS] = "^Process (\\d++): (?=\\S*(?:/|python|\\.py)|\\S++ \\S*\\.py)",
    [PATTERN_PY_SPY_THREAD] = "^Thread (?:" HEX "|(\\d++)) \\((?:idle|active)(?:\\+gil)?\\)"
                              "(?:: \"(.*)\")?$",
    [PATTERN_PY_SPY_FRAME] = "^(?!Python v\\d)(\\S.*?) \\((?:([^()]+):(\\d++)|"
                             "([^()\\s]*\\.so[\\d.]*+|python[\\d.]*+))\\)$",
    [PATTERN_VARIABLE] = "^(?:[\\w.]++: |Arguments:$|Locals:$)",
    [PATTERN_FAULTHANDLER_THREAD] = "(?:(?:Current t|T)hread " HEX "()(?: \\[(.*)\\])?|^Stack) "
                                    "\\(most recent call first\\):$",
    [PATTERN_PYSTACK_THREAD] = "^Traceback for thread (\\d++) (?:\\(([^)]*+)\\))?.*"
                               "\\(most recent call last\\):$",
    [PATTERN_TRACEBACK_START] = "(?:Traceback|^Stack) \\(most recent call last\\):$",
    [PATTERN_TRACEBACK_CHAIN] = "^(?:During handling of the above|The above) exception",
    /* 5: the comma that a traceback has, and faulthandler's lines lack */
    [PATTERN_PYTHON_FRAME] = "^(?:\\((?:Python|C)\\) )?File (?=\".*\", line \\S++ in (\\S.*?)"
                             "(?: \\([^()]*+\\))?$)\"(.*)\", line (?:(\\d++)|\\?++)"
                             "(?=.* \\(([^()]*+)\\)$|)(,?) in ",
    [PATTERN_INTEL_START] = "Image\\s++PC\\s++Routine\\s++Line(?:\\s++Source)?$",
    /* 5: address */
    [PATTERN_INTEL_FRAME] = "^(?=\\S++\\s++[0-9A-F]{16}\\s++(\\S++)\\s++(?=\\S++(?:\\s++(?:Unknown|(\\S++)))?$)"
                            "(?:Unknown|(\\d++))(?!\\S))(\\S++)\\s++(\\w++)",
    /* Open MPI's and UCX's. 1: tid */
    [PATTERN_BACKTRACE_START] = "^(?:\\*\\*\\* Process received signal|==== backtrace (?:\\(tid: *+(\\d++)\\) )?=)",
    /* Open MPI's, UCX's and MVAPICH's. 1: number */
    [PATTERN_BACKTRACE_NUMBER] = "^(?|\\[ ?(\\d{1,3})\\] |(\\d{1,3}) ++(?=[./]|0x)|"
                                 "\\[\\S*\\]\\[print_backtrace\\] ++(\\d++): )",
    /* From the C library's backtrace_symbols. 5: offset, 6: address */
    [PATTERN_BACKTRACE_FRAME] = "^(?=[^\\s(]*+\\(([^\\s()+]*+)|)(){0}(){0}([^\\s(\\[]++)?"
                                "(?:\\([^\\s()+]*+(?:\\+(" HEX "|0))?\\))? ?\\[(" HEX ")\\]$",
    /* Open MPI writes a frame's number and its text one after the other. */
    [PATTERN_BACKTRACES_MIXED] = "^\\[" HOST ":\\d++\\] \\[ ?\\d++\\] \\[" HOST ":\\d++\\]",
    [PATTERN_UCX_FRAME] = "^0x[0-9a-f]{16} (\\S.*?)\\(\\) ++(?:\\?\\?\\?:0|(\\S+):(\\d++))$",
    /* What is reported if nothing above has understood it. */
    [PATTERN_LIKE_FRAME] = "^(?:(?:frame )?#\\d++:?\\s++\\S.*(?:0x|[(:/])|\\[?\\s*+\\d++[]:]?\\s++0x[0-9a-f]{6}|"
                           "(?:Binary f|F)ile \".*\", |\\S++\\s++[0-9A-F]{16}\\s)|"
                           "\\[0x[0-9a-f]{6,}+\\]|^\\S++ \\(\\S+\\.\\w++:\\d++\\)$",
};
/* clang-format on */

/* Lines may be long and come from anywhere, so every match has a budget. */
enum { MATCH_STEP_LIMIT = 1000000 };

/* Compiled once and kept. Only the thread that opens files uses them. */
static pcre2_code *compiled[PATTERN_COUNT];
static pcre2_match_data *found;
static pcre2_match_context *limits;

static const pcre2_code *code_of(enum dump_pattern pattern)
{
    if (!found) {
        found = pcre2_match_data_create(MATCH_GROUPS, NULL);
        limits = pcre2_match_context_create(NULL);
        pcre2_set_match_limit(limits, MATCH_STEP_LIMIT);
    }
    if (!compiled[pattern]) {
        int problem = 0;
        PCRE2_SIZE offset = 0;
        compiled[pattern] = pcre2_compile((PCRE2_SPTR)sources[pattern], PCRE2_ZERO_TERMINATED, 0,
                                          &problem, &offset, NULL);
        if (!compiled[pattern])
            abort();
        pcre2_jit_compile(compiled[pattern], PCRE2_JIT_COMPLETE);
    }
    return compiled[pattern];
}

bool dump_match(enum dump_pattern pattern, const char *text, struct line_match *match)
{
    const pcre2_code *code = code_of(pattern);
    const int count = pcre2_match(code, (PCRE2_SPTR)text, strlen(text), 0, 0, found, limits);
    if (count <= 0 || !match)
        return count > 0;
    const PCRE2_SIZE *offsets = pcre2_get_ovector_pointer(found);
    *match = (struct line_match){.end = text + offsets[1]};
    for (size_t group = 0; group < (size_t)count; group++) {
        if (offsets[2 * group] == PCRE2_UNSET)
            continue;
        match->groups[group].start = text + offsets[2 * group];
        match->groups[group].length = offsets[2 * group + 1] - offsets[2 * group];
    }
    return true;
}

char *match_text(const struct line_match *match, int group)
{
    const char *start = match->groups[group].start;
    return start ? xstrndup(start, match->groups[group].length) : NULL;
}

uint64_t match_number(const struct line_match *match, int group, int base)
{
    return match->groups[group].length ? strtoull(match->groups[group].start, NULL, base) : 0;
}
