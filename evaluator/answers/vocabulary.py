"""The words that renaming must leave alone, and the ones that it uses instead of others."""

import builtins
import keyword

_STANDARD_TYPES = (str, bytes, list, dict, set, int, float, BaseException)

_RUNTIME_WORDS = """
File line anonymous module exports require main index init self cls this super constructor
prototype Object Runtime Module Function lambda closure func block async await new from native
arguments undefined null nil true false console process global window document args kwargs argv
"""
_COMMON_API = """
length size name message stack code cause errno status statusCode headers method url path query
params data error end close open start stop run call apply bind then catch finally resolve reject
next done value values keys entries key has get set add put delete push pop shift unshift slice
splice concat map filter reduce find forEach some every includes indexOf sort join split trim
replace match test exec parse stringify toString toJSON valueOf toFixed read write send emit once
pipe flush json text type target current env timeout signal encoding port host result submit
acquire release lock unlock wait notify cancel execute commit rollback cursor connect listen
equals hashCode compareTo compare iterator hasNext accept stream collect contains isEmpty append
render props state setUp tearDown initialize each inspect to_s drop fmt clone default unwrap
String Error ToString Equals GetHashCode Dispose Main Length Count Value Close Read Write
"""

RESERVED = frozenset(
    (
        *keyword.kwlist,
        *keyword.softkwlist,
        *dir(builtins),
        *(name for kind in _STANDARD_TYPES for name in dir(kind)),
        *_RUNTIME_WORDS.split(),
        *_COMMON_API.split(),
    )
)

_LIBRARY_OBJECTS = """
req res request response ctx context err error e ex exc socket conn connection client stream
server app db pool child proc el element node
"""
LIBRARY_OBJECTS = frozenset(_LIBRARY_OBJECTS.split())
"""Variables that by convention hold a library's object, whose members are the library's."""

# Each keeps its part of speech, and hints at no type and no cause.
_SYNONYMS = """
event:occurrence body:content user:member customer:buyer cart:basket order:purchase item:article
price:cost cost:expense total:overall amount:magnitude quantity:units count:tally discount:rebate
coupon:voucher invoice:bill payment:remittance balance:remainder tax:levy stock:supply
inventory:stockpile shipping:delivery review:critique summary:synopsis entry:listing config:setup
setting:preference option:choice limit:cap threshold:cutoff result:outcome payload:cargo job:chore
task:errand worker:runner batch:bundle session:visit handler:responder load:retrieve fetch:obtain
save:persist create:make build:assemble compute:derive calculate:reckon check:vet validate:verify
parse:interpret render:draw update:revise remove:discard find:locate lookup:seek send:dispatch
convert:translate merge:combine normalize:standardize select:pick group:cluster label:caption
title:heading message:note service:provider manager:overseer helper:aide data:info raw:crude
current:present previous:prior first:initial last:final highlight:excerpt evidence:proof
"""
SYNONYMS = dict(pair.split(":") for pair in _SYNONYMS.split())

WHOLE_NAMES = {"event": "user", "body": "profile"}
"""`event.body` is so well known that a model may answer from the name alone."""
