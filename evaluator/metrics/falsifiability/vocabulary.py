"""Words that stand in many crashes, and so tie a step to none."""


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


BUILT_IN = words("""
    print pprint len type repr str int float bool dict list set tuple isinstance hasattr getattr
    dir vars locals globals callable all any sum min max range open object self cls this super
    True False None true false null undefined nil NaN os sys json logging logger log pdb pytest
    environ getenv console JSON stringify Object Array String Number Boolean Math Promise Date
    require module exports process env System out err println printf Objects Arrays Integer
    Thread toString length util assert expect typeof await async new return function const let
    var def class import from if else for in is not and or try catch except raise throw
    Node node Node.js js Python python python3 Java java JavaScript JVM npm pip py
    console.log System.out.println JSON.stringify __name__ __main__ e.g i.e
""")

# Words of traces, comments and any advice. In prose they are never a name.
FILLER = words("""
    a an the it its that these those there here then than of to on at by with as be been being are
    was were has have had do does did no can cannot could should would will may might must but so
    when where which what why how whether while before after during into about over under up down
    again also only each every some such other another more most same different first last next
    one two we you your our they them their me my just still now both between without within all
    any out error errors exception exceptions failure failed fail fails failing crash crashes bug
    bugs issue issues problem problems cause caused warning fatal panic traceback stack trace frame
    recent call calls called calling line lines file files code source program script application
    system test tests testing debug debugger functions method methods variable variables values
    argument arguments parameter parameters property properties attribute attributes objects types
    strings logs configuration environment version versions dependency dependencies package packages
    modules library lib src usr bin home internal network http https localhost run runs running
    runtime read reading write get put add check checks verify validate validation handling use
    used using see look make work works working expected unexpected actual valid invalid missing
    empty defined found exist exists correct correctly wrong right ok done hello world foo bar logic
    flow behaviour behavior everything something anything nothing anonymous unknown default case
    step hypothesis none null undefined true false node python java object type function class
    module process print log console assert set list dict json this if is not for in and or from
    return new try
""")

# Common names of variables that are everyday words too.
GENERIC = FILLER | words("""
    message messages app service server client main index value data input inputs output outputs
    result results args params field fields key keys name names id item element elements entry
    string number numbers array size count state status info context config settings setting path
    paths directory user users request requests response connection database memory thread threads
    time timeout api url load start end handle
""")
