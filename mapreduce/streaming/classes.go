package streaming

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/compress"
	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/format"
	"github.com/millrace-project/millrace/mapreduce/format/seqfile"
)

// Hadoop's classes that are built in, by their simple names.
const (
	textInput           = "TextInputFormat"
	keyValueInput       = "KeyValueTextInputFormat"
	nLineInput          = "NLineInputFormat"
	combineTextInput    = "CombineTextInputFormat"
	sequenceInput       = "SequenceFileInputFormat"
	sequenceAsTextInput = "SequenceFileAsTextInputFormat"

	textOutput     = "TextOutputFormat"
	sequenceOutput = "SequenceFileOutputFormat"
	nullOutput     = "NullOutputFormat"

	identityMapper    = "IdentityMapper"
	identityReducer   = "IdentityReducer"
	fieldSelection    = "FieldSelectionMapReduce"
	aggregateReducer  = "ValueAggregatorReducer"
	aggregateCombiner = "ValueAggregatorCombiner"

	hashPartitioner  = "HashPartitioner"
	fieldPartitioner = "KeyFieldBasedPartitioner"
	textComparator   = "Text$Comparator"
	fieldComparator  = "KeyFieldBasedComparator"
)

// builtIn returns which of the supported classes a name means. An empty name means the first.
func builtIn(role, name string, supported ...string) (string, error) {
	dot := strings.LastIndexByte(name, '.')
	simple := cmp.Or(name[dot+1:], supported[0])
	if (dot < 0 || strings.HasPrefix(name, "org.apache.hadoop.")) && slices.Contains(supported, simple) {
		return simple, nil
	}
	return "", fmt.Errorf("%s %s is not supported, as Millrace runs no Java. These of Hadoop's classes are built in: %s",
		role, name, strings.Join(supported, ", "))
}

// setting returns a flag's value, or else that of the setting in which Hadoop would store it.
func (p *plan) setting(flag, key string) string {
	value, _ := p.conf.Lookup(key)
	return cmp.Or(flag, strings.TrimSpace(value))
}

// classSettings name Java classes that decide a job's result, and have no counterpart here. Old
// names follow the new.
var classSettings = []struct{ keys, advice string }{
	{"mapreduce.input.pathFilter.class mapred.input.pathFilter.class", "choose the files with a glob in -input"},
	{"stream.recordreader.class", "to cut records at a closing tag, set " + conf.RecordDelimiter.Key},
	{"stream.io.identifier.resolver.class", "scripts read and write lines of text"},
	{"mapreduce.job.map.class mapreduce.map.class mapred.map.runner.class", "use -mapper"},
	{"mapreduce.job.combine.class mapreduce.combine.class", "use -combiner"},
	{"mapreduce.job.reduce.class mapreduce.reduce.class", "use -reducer"},
	{"mapreduce.job.partitioner.class mapreduce.partitioner.class", "use -partitioner"},
	{"mapreduce.job.inputformat.class mapreduce.inputformat.class", "use -inputformat"},
	{"mapreduce.job.outputformat.class mapreduce.outputformat.class", "use -outputformat"},
}

func (p *plan) refuseClasses() error {
	for _, s := range classSettings {
		for key := range strings.FieldsSeq(s.keys) {
			if class := p.setting("", key); class != "" {
				return fmt.Errorf("%s=%s is not supported, as Millrace runs no Java: %s", key, class, s.advice)
			}
		}
	}
	return nil
}

func (p *plan) chooseFormats() (err error) {
	p.inputFormat, err = builtIn("-inputformat", p.InputFormat, textInput, keyValueInput, nLineInput, combineTextInput, sequenceInput, sequenceAsTextInput)
	if err != nil {
		return err
	}
	if p.outputFormat, err = builtIn("-outputformat", p.OutputFormat, textOutput, sequenceOutput, nullOutput); err != nil {
		return err
	}
	if conf.CompressOutput.Get(p.conf) {
		_, err = compress.ByName(conf.OutputCodec.Get(p.conf))
	}
	return err
}

// keysAreOffsets reports whether the input's keys are the positions of its lines.
func (p *plan) keysAreOffsets() bool {
	return p.inputFormat == textInput || p.inputFormat == nLineInput || p.inputFormat == combineTextInput
}

func (p *plan) source() mapreduce.Input[pair] {
	text := format.Delimited(conf.RecordDelimiter.Get(p.conf), p.Inputs...)
	switch p.inputFormat {
	case keyValueInput:
		return format.Unpacked(format.KeyValue(conf.KeyValueSeparator.Get(p.conf)[:1], p.Inputs...)) // Hadoop uses one byte.
	case sequenceInput, sequenceAsTextInput:
		return format.Unpacked(seqfile.ReadText(p.Inputs...))
	case nLineInput:
		text = format.NLines(conf.LinesPerMap.Get(p.conf), p.Inputs...)
	case textInput:
		text = format.Unpacked(text)
	}
	return keyedLines{text, p.inputKeys}
}

// keyedLines gives lines their offsets as keys, if they are wanted.
type keyedLines struct {
	mapreduce.Input[string]
	offsets bool
}

func (in keyedLines) Read(t *mapreduce.Task, s mapreduce.Split, emit func(pair)) error {
	return in.Input.Read(t, s, func(line string) {
		record := pair{Value: line}
		if in.offsets {
			_, offset := t.Position()
			record.Key = strconv.FormatInt(offset, 10)
		}
		emit(record)
	})
}

var javaClass = regexp.MustCompile(`^([a-z]\w*\.)+[A-Z][\w$]*[a-z][\w$]*$`)

// classOf returns the built-in class that a step names, or "" if it is a command.
func (p *plan) classOf(flag, name string, supported ...string) (string, error) {
	if name != "" && (!javaClass.MatchString(name) || slices.Contains(shippedNames(p.conf), name)) {
		return "", nil
	}
	class, err := builtIn(flag, name, supported...)
	if err != nil {
		err = fmt.Errorf("%w; and so is any command", err)
	}
	return class, err
}

func (p *plan) chooseSteps() error {
	if err := p.chooseMapper(p.setting(p.Mapper, "mapred.mapper.class")); err != nil || p.reducers == 0 {
		return err
	}
	combiner, reducer := p.setting(p.Combiner, "mapred.combiner.class"), p.setting(p.Reducer, "mapred.reducer.class")
	if strings.EqualFold(reducer, "aggregate") {
		const aggregators = "org.apache.hadoop.mapred.lib.aggregate."
		combiner, reducer = aggregators+aggregateCombiner, aggregators+aggregateReducer
	}
	class, err := p.classOf("-combiner", combiner, identityReducer, aggregateCombiner)
	if err == nil && class == "" {
		p.combiner, err = p.newScript(combining, combiner)
	} else if class == aggregateCombiner {
		p.combiner = combineAggregates
	}
	if err != nil {
		return err
	}
	switch class, err = p.classOf("-reducer", reducer, identityReducer, fieldSelection, aggregateReducer); {
	case err != nil:
	case class == identityReducer:
		p.reducer = identity
	case class == aggregateReducer:
		p.reducer, p.noValues = reduceAggregates, false
	case class == fieldSelection:
		var s selection
		s, err = parseSelection(p.conf, conf.ReduceSelection)
		p.reducer, p.noKeys, p.noValues = s.reduce, s.key == nil, !s.hasValue()
	default:
		p.reducer, err = p.newScript(reducing, reducer)
	}
	if err == nil && p.outputFormat == sequenceOutput && (p.noKeys || p.noValues) {
		err = errors.New(sequenceOutput + " needs both keys and values")
	}
	return err
}

func (p *plan) chooseMapper(mapper string) error {
	class, err := p.classOf("-mapper", mapper, identityMapper, fieldSelection)
	switch {
	case err != nil:
	case class == identityMapper:
		p.mapper, p.inputKeys, p.order.offsets = identity, true, p.keysAreOffsets() && p.reducers > 0
	case class == fieldSelection:
		var s selection
		s, err = parseSelection(p.conf, conf.MapSelection)
		p.mapper, p.inputKeys = s.mapRecords, p.inputFormat != textInput
	default:
		p.mapper, err = p.newScript(mapping, mapper)
	}
	return err
}
