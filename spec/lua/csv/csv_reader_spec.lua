local csv = require "neap.csv"
local support = require "spec.support"

local CLEAN = 'id,name,income,ill\n1,Ann Müller,1234.5,true\n2,"Bo, ""Jr""\nof Ely",0.25,false\n3,Cy,-52000,true\n'
local ROWS = {
  { id = 1, name = "Ann Müller", income = 1234.5, ill = true },
  { id = 2, name = 'Bo, "Jr"\nof Ely', income = 0.25, ill = false },
  { id = 3, name = "Cy", income = -52000, ill = true },
}

local function read(text, options)
  local path = support.folder() .. "/t.csv"
  support.write(path, text)
  return csv.read(path, options)
end

local function refuses(text, ...)
  support.fails(function() read(text) end, ...)
end

local function column(text, options)
  local values = {}
  for i, row in ipairs((read(text, options))) do
    values[i] = row.x
  end
  return values
end

local function separated(by) return (CLEAN:gsub(",(%S)", by .. "%1")) end

describe("a CSV file", function()
  after_each(support.cleanup)

  it("gives its rows, its names and the line of each row", function()
    assert.same({ ROWS, { "id", "name", "income", "ill" }, { 2, 3, 5 } }, { read(CLEAN) })
  end)

  for _, case in ipairs {
    { "a BOM and CRLF", support.as_windows_saves(CLEAN) },
    { "CR", (CLEAN:gsub("\n", "\r")) },
    { "no last line break", CLEAN:sub(1, -2) },
    { "tabs", separated "\t" },
    { "bars", separated "|" },
    { "spaces after commas", separated ", " },
    { "semicolons", separated ";" },
    { "semicolons and decimal commas", (separated(";"):gsub("%.", ",")) },
    { "quoted decimal commas", (CLEAN:gsub("(%d+)%.(%d+)", '"%1,%2"')) },
    { "commas between thousands", (CLEAN:gsub("1234.5", '"1,234.5"'):gsub("%-52000", '"-52,000"')) },
    { "points between thousands", (separated(";"):gsub("%.", ","):gsub("1234", "1.234"):gsub("52000", "52.000")) },
    { "spaces between thousands, and a true minus", (CLEAN:gsub("%-52000", "−52\194\160000")) },
    { "empty rows", "\n" .. CLEAN:gsub("\n3", "\n\n  \n,,,\n3") .. ",,,\n\n" },
    { "a title", "People, as of May\n\n" .. CLEAN },
    { "a title as a spreadsheet pads it", "People,,,\nExported,2024-05-01,,\n,,,\n" .. CLEAN },
    { "Excel's line for the separator", "sep=;\n" .. separated ";" },
    { "a separator after each row", (CLEAN:gsub("([el])\n", "%1,\n")) },
    { "the index of pandas", "," .. CLEAN:gsub("\n(%d)", "\n%1,%1") },
    { "TRUE and False", (CLEAN:gsub("true", "TRUE"):gsub("false", "False")) },
  } do
    it("reads the same with " .. case[1], function() assert.same(ROWS, (read(case[2]))) end)
  end

  it("keeps as text what a number would alter, and takes words for missing numbers only", function()
    assert.same({ "007", "12" }, column "x\n007\n12\n")
    assert.same({ "9007199254740993", "1" }, column "x\n9007199254740993\n1\n")
    assert.same({ 1, nil, nil, 4 }, column "x,y\n1,a\nNA,b\n,c\n4,d\n")
    assert.same({ 1234.5, 2, 3 }, column 'x,y\n"1,234.5",a\n2,b\n3,c\n')
    assert.same({ "NA", "DE" }, column "x\nNA\nDE\n")
    assert.same({ "1", "2", "2a" }, column("x\n1\n2\n2a\n", { text = { "x" } }))
    assert.same({ "5'11\"", "=1+1", "'tis" }, column "x\n5'11\"\n'=1+1\n'tis\n")
  end)

  it("reads each number as Lua does", function()
    local texts = { "0.1", "-0", "1e22", "1e23", "4.9e-324", "9007199254740993.0", ".5", "5.", "0." .. ("3"):rep(80) }
    math.randomseed(1)
    for i = 1, 20000 do
      local number = (math.random() - 0.5) * 10 ^ math.random(-30, 30)
      local format = "%." .. math.random(0, 20) .. (i % 2 == 0 and "e" or "f")
      texts[#texts + 1] = format:format(number):gsub("^%-?%d+$", "%0.")
    end
    for i, number in ipairs(column("x\n" .. table.concat(texts, "\n"))) do
      if number ~= tonumber(texts[i]) then assert.equal(texts[i], number) end
      texts[i] = nil
    end
    assert.same({}, texts)
  end)

  it("settles a number such as 1.234 by the rest of its column, or asks", function()
    assert.same({ 1.234 }, column "x,y\n1.234,a\n")
    assert.same({ 1.234 }, column "x;y\n1,234;a\n")
    assert.same({ 1.234, 0.5 }, column "x;y\n1.234;a\n0.5;b\n")
    assert.same({ 1234, 0.5 }, column "x;y\n1.234;a\n0,5;b\n")
    refuses("x;y\n1.234;a\n", 't.csv:2: column 1 ("x"): the point in "1.234" may be', "decimal =")
    refuses('x,y\n"1,234",a\n', 'the comma in "1,234" may be')
    refuses("x;y\n1,234;0.5\n", 'the comma in "1,234" may be')
    assert.same({ 1234 }, column("x;y\n1.234;a\n", { decimal = "," }))
    assert.same({ 1.234 }, column("x;y\n1.234;a\n", { decimal = "." }))
    refuses("x;y\n0,5;a\n0.5;b\n", 't.csv:3: column 1 ("x"): "0.5" goes with a decimal point, but line 2 has a')
  end)

  it("takes the header that it is told of", function()
    refuses("1,2\n3,4\n", "t.csv:1: the table seems to have no header", "header = false")
    assert.same({ { 1, 2 }, { 3, 4 } }, (read("1 2\n3 4\n", { header = false, separator = " " })))
    assert.same({ { a = 1, b = 2 } }, (read("1,2\n", { header = { "a", "b" } })))
    assert.same({ { ["1"] = 3, ["2"] = 4 } }, (read("1,2\n3,4\n", { header = 1 })))
    local noted = "Made,today\n\nx,y\n1,2\n3,4\n"
    refuses(noted, "t.csv:3: this row has text where those below have numbers", "header = 3")
    assert.same({ 1, 3 }, column(noted, { header = 3 }))
    refuses("x,y\nm,kg\n1,2\n3,4\n", "t.csv:2: this row has text")
  end)

  it("asks about a row of totals", function()
    local text = "name,x\na,1\nb,2\nTotal,3\n"
    refuses(text, 't.csv:4: column 1 ("name"): "Total" seems to start a row of totals')
    assert.same({ 1, 2 }, column(text, { totals = true }))
    assert.same({ 1, 2, 3 }, column(text, { totals = false }))
  end)

  it("is refused with the line, the column and the cause", function()
    refuses(support.as_windows_saves(CLEAN .. "4,Di,1,5,true\n"), 't.csv:6: column 5: "true" lies past the table\'s 4')
    refuses(CLEAN .. "4,Di\n", "t.csv:6: the row has 2 cells, and the table has 4 columns")
    refuses(CLEAN .. "4,Di,#DIV/0!,true\n", 't.csv:6: column 3 ("income"): "#DIV/0!" is not a number')
    refuses(CLEAN .. '4,"Di,1,true\n5,Ed,2,true\n', 't.csv:6: column 2 ("name"): the quote that opens this cell')
    refuses(CLEAN .. '4,"Di,1,true\n5,"Ed",2,true\n', 't.csv:6: column 2 ("name"): the cell has text after')
    refuses(CLEAN .. "4,M\252ller,1,true\n", 't.csv:6: column 2 ("name"): "M\\xfcller" is not UTF-8')
    refuses("a,b,a\n1,2,3\n", 't.csv:1: column 3 ("a"): column 1 has this name too')
    refuses("\255\254a\0,\0b\0", "t.csv: this is UTF-16")
    refuses("PK\3\4", "t.csv: this is a workbook")
    refuses("\n", "t.csv: the file is empty")
    support.fails(function() csv.read(support.folder()) end, "Is a directory")
    support.fails(function() read(CLEAN, { seperator = ";" }) end, 'did you mean "separator"')
  end)

  it("gives back the names that Neap guarded from a spreadsheet", function()
    local rows, names = read(require("neap.base.csv").line { "-x", "=y" } .. "1,2\n")
    assert.same({ { ["-x"] = 1, ["=y"] = 2 } }, rows)
    assert.same({ "-x", "=y" }, names)
  end)

  it("is refused past its limits", function()
    refuses('a,b\n1,"' .. ("x"):rep(2 ^ 24 + 1), 't.csv:2: column 2 ("b"): the row is over the limit of 16 MiB')
    refuses("a,b\n1" .. (","):rep(70000) .. "\n", "t.csv:2:", "limit of 65,536 columns")
  end)
end)
