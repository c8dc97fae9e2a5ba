" Colours for Choir IR. The server's semantic tokens refine them.
if exists("b:current_syntax")
  finish
endif

syntax match choirOp /\<\h\w*\.[[:alnum:]_.]\+/
syntax match choirControl /\<\%(scf\.\w\+\|func\.\%(func\|return\|call\)\|builtin\.module\)\>/
syntax match choirKey /\<\h[[:alnum:]_.]*\ze\s*=/
syntax match choirValue /%[[:alnum:]_.]\+/
syntax match choirLabel /\^bb\d\+/
syntax match choirSymbol /@[^]:,}) \t]\+/
syntax match choirType /![^]<,)} \t]\+\%(<[^>]*>\)\=/
syntax match choirAttribute /#attr<[^>]*>/
syntax match choirNumber /-\=\%(0x\x\+\|[0-9.]\+\%([eE][-+]\=\d\+\)\=\|inf\|nan\):[if]\d\+/
syntax keyword choirBoolean true false
syntax keyword choirProperties properties
syntax region choirString start=/"/ skip=/\\./ end=/"\|$/
syntax match choirComment "//.*" contains=@Spell

highlight default link choirOp Function
highlight default link choirControl Statement
highlight default link choirKey Special
highlight default link choirValue Identifier
highlight default link choirLabel Label
highlight default link choirSymbol Function
highlight default link choirType Type
highlight default link choirAttribute PreProc
highlight default link choirNumber Number
highlight default link choirBoolean Boolean
highlight default link choirProperties Keyword
highlight default link choirString String
highlight default link choirComment Comment

let b:current_syntax = "choir"
