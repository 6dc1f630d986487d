// PNS for tree-sitter. It follows compiler/syntax/src/grammar.lalrpop, and is laxer where that is shorter.

/* global alias, choice, field, grammar, optional, prec, repeat, seq */

/** From the loosest to the tightest. */
const LEVELS = "prefix implies until or and not comparison else grid range sum product sign suffix".split(
  " ",
);
const level = (name) => LEVELS.indexOf(name) + 1;

/** A keyword is a name wherever it makes no sense. These start something in places where a name may too. */
const ALSO_NAMES = "atomic automaton choose delay each from goto real receive select send strong".split(" ");
/** So may these after `pub`, as in `pub place = inner.place;`. */
const MEMBER_WORDS = `cases check component condition const expand expect extend fair fuse given init instance
  interface invariant link measure mock module param passive place provides receives remove requires run
  scenario sends signal test transition var vary`.split(/\s+/);

const several = (rule) => seq(rule, repeat(seq(",", rule)));
const commas = (rule) => optional(seq(several(rule), optional(",")));
const braces = (rule) => seq("{", repeat(rule), "}");
const maybe = (...rules) => optional(seq(...rules));
const name = ($) => field("name", $._name);

/** `if` and `for` in a module, a transition or a service: `body` is the block of that place. */
const conditional = ($, body, itself) =>
  seq("if", $._expression, body, maybe("else", choice(body, alias(itself, $.if_statement))));
const repetition = ($, body) => seq("for", $._generators, body);

/** What may follow both a value and the name of a node. */
const suffixes = {
  member: ($, base) => seq(base, ".", choice(name($), $.integer, $.wildcard)),
  qualified: ($, base) => seq(base, "::", name($)),
  index: ($, base) => seq(base, "[", several($._expression), "]"),
  call: ($, base) => seq(field("callee", base), $.arguments),
};
const suffixRules = Object.entries(suffixes).flatMap(([kind, rule]) => [
  [kind, ($) => prec(level("suffix"), rule($, $._expression))],
  [`path_${kind}`, ($) => rule($, $._path)],
]);

export default grammar({
  name: "pns",
  word: ($) => $.identifier,
  extras: ($) => [/[ \t\r\n\f\u00a0\ufeff]/, $.comment],
  conflicts: ($) => [
    [$._name, $.grid],
    [$._name, $.delay],
  ],

  rules: {
    source_file: ($) => repeat($._member),
    members: ($) => braces($._member),
    _member: ($) => choice($._declaration, seq("pub", choice($._declaration, $.promotion))),
    _declaration: ($) =>
      choice(
        ...[$.use, $.constant, $.type_definition, $.function, $.condition, $.module, $.test, $.reading],
        ...[
          $.place,
          $.transition,
          $.instance,
          $.let,
          $.if_statement,
          $.for_statement,
          $.assembly,
          $.property,
        ],
        ...[$.variable, $.invariant, $.service, $.run, $.test_statement],
      ),

    use: ($) => seq("use", choice(seq($.string, "as", name($)), $._import), ";"),
    _import: ($) => choice($._renamed, seq($._name, "::", choice($._import, "*", $.imports))),
    _renamed: ($) => seq($._name, maybe("as", $._name)),
    imports: ($) => seq("{", commas($._renamed), "}"),
    constant: ($) => seq(choice("const", "param"), name($), optional($._type), optional($._value), ";"),
    type_definition: ($) => seq("type", name($), $._value, ";"),
    function: ($) =>
      seq(
        seq("fn", name($), $.parameters, optional($._result), maybe("round", field("rounding", $._name))),
        choice($.block, seq(choice("from", "interpolate"), $.string, ";")),
      ),
    condition: ($) => seq("condition", name($), optional($.parameters), choice(":", "="), $._expression, ";"),
    module: ($) =>
      seq(
        choice("module", "component", "interface", "scenario"),
        seq(name($), optional($.parameters), maybe(":", several($._path)), $.members),
      ),
    test: ($) => seq("test", name($), optional($.parameters), "of", $._path, $.members),
    reading: ($) => seq("scenario", name($), "=", $._path, maybe("as", $._name), ";"),

    place: ($) => seq("place", $._declared, optional($._type), optional($._value), ";"),
    transition: ($) =>
      seq(optional("passive"), "transition", $._declared, optional($.parameters), choice($.clauses, ";")),
    instance: ($) => seq("instance", $._declared, $._value, ";"),
    promotion: ($) =>
      seq(field("name", choice($._name, alias(choice(...MEMBER_WORDS), $.identifier))), $._value, ";"),
    let: ($) => seq("let", field("pattern", $._expression), optional($._type), $._value, ";"),
    if_statement: ($) => conditional($, $.members, $.if_statement),
    for_statement: ($) => repetition($, $.members),
    assembly: ($) =>
      choice(
        seq("fuse", several($._expression), maybe("as", $._declared), ";"),
        seq("expand", $._path, "into", $._path, "->", $._path, ";"),
        seq("init", $._path, $._value, ";"),
        seq("extend", $._path, $.clauses),
        seq("remove", several($._path), maybe("from", $._path), ";"),
        seq("vary", $._name, "in", $._expression, ";"),
        seq("fair", optional("strong"), several($._path), ";"),
        seq("link", choice($._path, "any"), "->", choice($._path, "any"), ";"),
        seq("signal", several($._path), "->", several($._path), ";"),
      ),
    property: ($) =>
      seq(
        choice("check", "measure"),
        $._declared,
        maybe("covers", several($.string)),
        ":",
        $._expression,
        ";",
      ),

    _declared: ($) => seq(name($), maybe("[", several($._expression), "]")),
    _type: ($) => seq(":", field("type", $._expression)),
    _value: ($) => seq("=", field("value", $._expression)),
    _result: ($) => prec.right(level("prefix"), seq("->", optional("any"), field("type", $._expression))),
    parameters: ($) => seq("(", commas($.parameter), ")"),
    parameter: ($) => seq(name($), $._type, optional($._value)),

    // Transitions

    clauses: ($) =>
      braces(
        choice(
          ...[$.arcs, $.guard, $.let, $.choose, $.delay, $.firing, $.for_each],
          alias($.if_clause, $.if_statement),
          alias($.for_clause, $.for_statement),
        ),
      ),
    arcs: ($) => seq(choice("take", "put", "read", "absent", "reset"), several($.arc), ";"),
    arc: ($) => seq(field("tokens", $._element), repeat($._iteration)),
    guard: ($) => seq("when", $._expression, ";"),
    choose: ($) => seq("choose", several(seq(name($), choice(":", "in"), $._expression)), ";"),
    delay: ($) => seq("delay", $._expression, ";"),
    firing: ($) => seq(choice(seq(choice("priority", "rate", "weight"), $._expression), "decision"), ";"),
    for_each: ($) => seq("for", "each", $._path, maybe("if", $._expression), $.clauses),
    if_clause: ($) => conditional($, $.clauses, $.if_clause),
    for_clause: ($) => repetition($, $.clauses),
    _iteration: ($) => seq(choice("for", "if"), $._expression),
    _generators: ($) => seq($._expression, repeat(choice(seq(",", $._expression), $._iteration))),

    // Components and their tests

    variable: ($) => seq("var", name($), $._type, $._value, ";"),
    invariant: ($) => seq("invariant", $._claim, ";"),
    service: ($) =>
      seq(
        choice("provides", "requires", "sends", "receives"),
        seq($._declared, $.parameters, optional($._result), repeat($.contract), choice($.steps, ";")),
      ),
    contract: ($) => seq(choice("pre", "post"), $._claim),
    _claim: ($) => seq(maybe(field("label", $._name), ":"), $._expression),
    run: ($) => seq("run", optional($._declared), $.steps),
    steps: ($) =>
      braces(
        choice(
          ...[$.let, $.choose, $.delay, $.step, $.compound, $.select, $.automaton],
          alias($.if_step, $.if_statement),
          alias($.for_step, $.for_statement),
        ),
      ),
    step: ($) =>
      seq(
        choice(
          seq($._path, optional($._value)),
          seq("send", $._path),
          $._receive,
          seq("assert", $._claim),
          seq("return", optional($._expression)),
          seq("goto", field("label", $._name)),
        ),
        ";",
      ),
    compound: ($) => seq(choice(seq("while", $._expression), "loop", "atomic"), $.steps),
    select: ($) => seq("select", $.arms),
    automaton: ($) => seq("automaton", $.states),
    states: ($) => braces($.state),
    state: ($) => seq("state", field("label", $._name), $.arms),
    arms: ($) => braces($.arm),
    arm: ($) => seq(choice(seq("when", $._expression), $._receive), $.steps),
    _receive: ($) => seq("receive", $._path, maybe("when", $._expression)),
    if_step: ($) => conditional($, $.steps, $.if_step),
    for_step: ($) => repetition($, $.steps),
    test_statement: ($) =>
      seq(
        choice(
          seq(choice("given", "mock"), $._path, optional($._value)),
          seq("expect", $._expression),
          seq("cases", choice(seq("from", $.string), several($._expression))),
        ),
        ";",
      ),

    // Expressions, which are also types and patterns

    _expression: ($) =>
      choice(
        ...[$._name, $.wildcard, $.integer, $.number, $.string, $.boolean, "type", $.tuple, $.list],
        ...[$.enum, $.record, $.grid, $.function_type, $.if_expression, $.with],
        ...[$.member, $.qualified, $.index, $.call, $.unary, $.binary, $.temporal, $.quantifier],
      ),
    _path: ($) =>
      choice($._name, $.wildcard, ...Object.keys(suffixes).map((kind) => alias($[`path_${kind}`], $[kind]))),
    ...Object.fromEntries(suffixRules),

    binary: ($) => {
      const infix = (binds, name, operator) =>
        binds(level(name), seq($._expression, operator, $._expression));
      return choice(
        infix(prec.right, "implies", "implies"),
        infix(prec.right, "until", seq("until", optional($.window))),
        infix(prec.left, "or", "or"),
        infix(prec.left, "and", "and"),
        infix(prec.left, "comparison", choice("==", "!=", "<", "<=", ">", ">=", "in")),
        infix(prec.left, "else", "else"),
        infix(prec.left, "range", choice("..", "..=")),
        infix(prec.left, "sum", choice("+", "-")),
        infix(prec.left, "product", choice("*", "/", "%")),
      );
    },
    unary: ($) =>
      choice(prec(level("not"), seq("not", $._expression)), prec(level("sign"), seq("-", $._expression))),
    temporal: ($) =>
      prec(
        level("prefix"),
        seq(
          choice("always", "never", "eventually", "next", "some", "every", "possibly"),
          optional($.window),
          $._expression,
        ),
      ),
    window: ($) => seq("within", "(", $._expression, ")"),
    quantifier: ($) =>
      prec(level("prefix"), seq(choice("forall", "exists"), $._generators, "=>", $._expression)),
    function_type: ($) => seq("fn", $.tuple, $._result),
    grid: ($) => seq("real", $._expression, $._spacing),
    _spacing: ($) => prec(level("grid"), seq(choice("step", "cells"), $._expression)),
    with: ($) => prec(level("suffix"), seq($._expression, "with", choice($.arguments, $.entries))),
    entries: ($) => seq("[", commas(seq($._expression, ":", $._expression)), "]"),
    arguments: ($) =>
      seq("(", choice(commas(choice($._expression, $.argument, $.response)), $.comprehension), ")"),
    argument: ($) => seq(name($), ":", $._expression),
    response: ($) => seq($._expression, "after", $._expression),
    tuple: ($) => seq("(", commas($._expression), ")"),
    list: ($) => seq("[", choice(commas($._element), $.comprehension), "]"),
    comprehension: ($) => seq($._element, "for", $._generators),
    _element: ($) => choice($._expression, $.multiple, $.rest),
    multiple: ($) => seq($._expression, "of", $._expression),
    rest: ($) => seq("..", $._expression),
    enum: ($) => seq("enum", "{", commas(name($)), "}"),
    record: ($) => seq("record", "{", commas($.parameter), "}"),
    if_expression: ($) => seq("if", $._expression, $.block, "else", choice($.block, $.if_expression)),
    block: ($) => seq("{", repeat($.let), $._expression, "}"),

    _name: ($) => choice($.identifier, alias(choice($._quoted, ...ALSO_NAMES), $.identifier)),
    identifier: () => /[\p{XID_Start}_]\p{XID_Continue}*/u,
    _quoted: () => /`[^`\r\n]+`/,
    wildcard: () => "_",
    boolean: () => choice("true", "false"),
    integer: () => /[0-9][0-9_]*/,
    number: () => /[0-9][0-9_]*(\.[0-9][0-9_]*([eE][+-]?[0-9]+)?|[eE][+-]?[0-9]+)/,
    string: () => /"([^"\\\r\n]|\\[^\r\n])*"/,
    comment: () => /\/\/[^\r\n]*/,
  },
});
