package conf

import (
	"fmt"
	"maps"
	"strings"
)

var shorthands = map[string]string{"-fs": DefaultFS.Key, "-jt": JobTracker.Key, "-files": Files.Key, "-archives": Archives.Key}

// IsOption reports whether arg starts one of the generic options of [FromArgs].
func IsOption(arg string) bool {
	return arg == "-D" || arg == "-conf" || shorthands[arg] != "" || strings.HasPrefix(arg, "-D") && strings.Contains(arg, "=")
}

// FromArgs loads the directory named by [Dir], applies the generic options at the start of
// args, and returns the arguments that follow them. The options are Hadoop's:
//
//	-D key=value   -conf FILE   -fs URI   -jt local|local[N]|HOST:PORT   -files A,B   -archives A,B
//
// "--" ends them, for a first argument that looks like one.
func FromArgs(args []string) (*Conf, []string, error) {
	c, err := Load(Dir())
	if err != nil {
		return nil, nil, err
	}
	fromFiles, fromOptions := map[string]string{}, map[string]string{}
	for len(args) > 0 {
		option, value := args[0], ""
		if option == "--" {
			args = args[1:]
			break
		}
		if pair, ok := strings.CutPrefix(option, "-D"); ok && strings.Contains(pair, "=") {
			option, value, args = "-D", pair, args[1:]
		} else if !IsOption(option) {
			break
		} else if len(args) == 1 {
			return nil, nil, fmt.Errorf("option %s needs a value", option)
		} else {
			value, args = args[1], args[2:]
		}
		switch option {
		case "-D":
			key, value, ok := strings.Cut(value, "=")
			if !ok || key == "" {
				return nil, nil, fmt.Errorf("option -D %s: want key=value", key)
			}
			fromOptions[CurrentName(key)] = value
		case "-conf":
			if err := readFile(value, fromFiles, 0); err != nil {
				return nil, nil, err
			}
		default:
			fromOptions[shorthands[option]] = value
		}
	}
	maps.Copy(fromFiles, fromOptions)
	c, err = c.With(fromFiles)
	return c, args, err
}
