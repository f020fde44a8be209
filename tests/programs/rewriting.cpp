// IR to edit: exceptions, virtual calls, templates, a switch and variables that optimization
// splits.
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

struct Shape {
    virtual ~Shape() = default;
    virtual long get_area(int scale) const = 0;
};

long total(const std::vector<Shape *> &shapes, std::map<int, std::string> &notes, int mode)
{
    long sum = 0;
    __builtin_assume(mode > 0);
    for (const Shape *shape : shapes) {
        try {
            long doubled = sum + mode;
            switch (mode++ % 5) {
            case 0:
            case 3:
                sum += shape->get_area(mode);
                break;
            case 1:
                notes[mode] += "odd";
                break;
            case 2:
                throw std::runtime_error(notes[0]);
            default:
                sum = doubled * 2;
            }
        } catch (const std::runtime_error &error) {
            notes[-1] = error.what();
        }
    }
    return sum;
}
