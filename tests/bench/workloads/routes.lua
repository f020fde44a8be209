-- Parses a generated list of roads and searches it breadth first, SIZE times.
-- usage: lua routes.lua SIZE
local TOWN_COUNT = 300

local function generate_roads(seed)
    local lines, state = {}, seed
    for index = 1, 4 * TOWN_COUNT do
        state = state * 48271 % 2147483647
        local origin, destination = index % TOWN_COUNT, state % TOWN_COUNT
        lines[index] = string.format("town%d -> town%d: %d km", origin, destination, state % 97)
    end
    return table.concat(lines, "\n")
end

local function parse_roads(text)
    local roads = {}
    for origin, destination, length in text:gmatch("(%w+) %-> (%w+): (%d+) km") do
        roads[origin] = roads[origin] or {}
        table.insert(roads[origin], { town = destination, distance = tonumber(length) })
    end
    return roads
end

local function sum_distances(roads)
    local visited, frontier, sum = {}, { { town = "town0", distance = 0 } }, 0
    while #frontier > 0 do
        table.sort(frontier, function(a, b) return a.distance < b.distance end)
        local next_frontier = {}
        for _, route in ipairs(frontier) do
            if not visited[route.town] then
                visited[route.town], sum = true, sum + route.distance
                for _, road in ipairs(roads[route.town]) do
                    local distance = route.distance + road.distance
                    table.insert(next_frontier, { town = road.town, distance = distance })
                end
            end
        end
        frontier = next_frontier
    end
    return sum
end

local sum = 0
for round = 1, tonumber(arg[1]) do
    sum = sum + sum_distances(parse_roads(generate_roads(round)))
end
print(sum)
